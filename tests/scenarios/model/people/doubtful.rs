//! What people and machines do that must stop a run, and how each stop is settled.

use serde_json::json;

use super::{Document, Office};

impl Office<'_> {
    pub fn do_a_doubtful_thing(&mut self) {
        // A run that stops removes no file's rows.
        if self.deletes {
            self.load(json!({}));
        }
        let harmless = [Self::slide, Self::unmount_the_share, Self::deliver_a_broken_file];
        let others = [
            Self::write_over,
            Self::write_over,
            Self::send_an_unlike_version,
            Self::download_a_like_one,
            Self::move_and_correct,
            Self::upload_half_of_it,
            Self::reload,
        ];
        let choices = harmless.iter().chain(others.iter().filter(|_| !self.merges));
        let act: fn(&mut Self) -> Option<()> = *self.random.choice(choices.collect::<Vec<_>>()).unwrap();
        act(self);
    }

    /// It stays among the documents, as the last.
    fn pick_a_lone_one(&mut self) -> Option<Document> {
        let document =
            self.pick(|document| document.is_there && !document.has_namesake && document.copies.is_empty())?;
        self.documents.push(document.clone());
        Some(document)
    }

    /// With the next batch, or with what should have been there all along.
    fn write_over(&mut self) -> Option<()> {
        let old = self.pick_a_lone_one()?;
        let rows = self.fresh_document().rows;
        let new = Document { rows_in_file: rows.clone(), rows, ..old.clone() };
        self.save(&new);
        let message = self.expect_stop(&[&self.path(&old), "on_change: reload", "on_change: replace"]);
        self.documents.pop();
        self.documents.push(new);
        if self.random.bool() {
            self.load(json!({"on_change": "replace"}));
            return Some(());
        }
        self.follow_advice_to_keep(&message);
        self.documents.push(Document { is_there: false, has_namesake: true, older_versions: Vec::new(), ..old });
        self.load(json!({"on_change": "reload"}));
        Some(())
    }

    /// Rows that no file holds can stay only in a table that keeps those.
    fn follow_advice_to_keep(&mut self, message: &str) {
        if self.deletes {
            self.expect(message.contains("on_missing: keep"), "the advice does not go with on_missing: delete");
            self.documents.retain(|document| document.is_there);
            self.deletes = false;
        }
    }

    fn send_an_unlike_version(&mut self) -> Option<()> {
        let old = self.pick_a_lone_one()?;
        let rows = self.fresh_document().rows;
        let new = self.next_version(old, rows);
        self.settle_versions(new);
        Some(())
    }

    /// Next month's payroll, or this month's once more.
    fn download_a_like_one(&mut self) -> Option<()> {
        let old = self.pick_a_lone_one()?;
        let mut rows = old.rows.clone();
        rows[2] = self.fresh_rows(1)[0];
        let stem = format!("{} (99)", old.stem);
        let mut new = Document { stem, rows_in_file: rows.clone(), rows, has_namesake: true, ..old.clone() };
        new.older_versions.push(self.path(&old));
        self.settle_versions(new);
        Some(())
    }

    fn move_and_correct(&mut self) -> Option<()> {
        let old = self.pick_a_lone_one().filter(|old| !self.deletes && old.folder.is_empty())?;
        let mut rows = old.rows.clone();
        rows[1] = self.fresh_rows(1)[0];
        let new = Document { folder: "archive/", rows_in_file: rows.clone(), rows, ..old.clone() };
        self.delete(&self.path(&old));
        self.documents.last_mut()?.is_there = false;
        self.settle_versions(new);
        Some(())
    }

    /// The new file is meant to replace the last document, or to stand beside it.
    fn settle_versions(&mut self, new: Document) {
        self.save(&new);
        self.expect_stop(&[&self.path(&new), "versions: all", "versions: newest"]);
        let old = self.documents.pop().unwrap();
        if self.random.bool() {
            self.documents.push(new);
            return self.load(json!({"versions": "newest"}));
        }
        self.documents.push(Document { has_namesake: true, ..old });
        self.documents.push(Document { has_namesake: true, older_versions: Vec::new(), ..new });
        self.load(json!({"versions": "all"}));
    }

    /// An export of the last so many days is written again.
    fn slide(&mut self) -> Option<()> {
        let mut document = self.pick(|document| document.is_there && !document.has_namesake)?;
        self.documents.push(document.clone());
        document.has_equal_copy = false;
        let count = self.random.usize(1..=document.rows_in_file.len() / 3);
        let rows = self.fresh_rows(count);
        document.rows_in_file.drain(..count);
        document.rows_in_file.extend(&rows);
        document.rows.extend(rows);
        self.save(&document);
        let message = (!self.merges).then(|| self.expect_stop(&[&self.path(&document), "overlap: merge"]));
        self.documents.pop();
        self.documents.push(document);
        if let Some(message) = message {
            self.follow_advice_to_keep(&message);
            if message.contains("afresh") {
                self.expect(message.contains("Keep the old table"), "the old table may be dropped");
                self.start_afresh();
            }
            self.merges = true;
        }
        self.load(json!({}));
        Some(())
    }

    /// Without state, a stale copy is just another export, so it is cleared away first.
    fn start_afresh(&mut self) {
        self.old_table = self.warehouse.rows();
        self.old_table.dedup();
        self.warehouse.start_afresh();
        for index in 0..self.documents.len() {
            let document = &mut self.documents[index];
            document.has_equal_copy = false;
            for path in [std::mem::take(&mut document.copies), std::mem::take(&mut document.older_versions)].concat() {
                self.delete(&path);
            }
        }
    }

    /// A run comes while a file is being uploaded again.
    fn upload_half_of_it(&mut self) -> Option<()> {
        let document = self.pick_a_lone_one().filter(|document| self.format == "csv" && document.ending != ".gz")?;
        let bytes = self.bytes(&document);
        let line_ends: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at] == b'\n').collect();
        let cut = line_ends[self.random.usize(2..line_ends.len() - 1)] - 1;
        self.history.push(format!("  write {cut} bytes of {}", self.path(&document)));
        self.lake.put(&self.path(&document), &bytes[..cut]);
        self.expect_stop(&[&self.path(&document)]);
        self.save(&document);
        Some(())
    }

    fn deliver_a_broken_file(&mut self) -> Option<()> {
        (!["csv", "jsonl"].contains(&self.format)).then_some(())?;
        self.load(json!({}));
        let document = self.fresh_document();
        let bytes = self.bytes(&document);
        self.history.push(format!("  write most of {}", self.path(&document)));
        self.lake.put(&self.path(&document), &bytes[..bytes.len() - 12]);
        let run = self.run_to_the_end(&json!({}));
        self.expect(run.code == 1 && run.err.contains(&self.path(&document)), "a broken file passed");
        self.add(document);
        Some(())
    }

    fn unmount_the_share(&mut self) -> Option<()> {
        self.load(json!({}));
        let (share, away) = (self.lake.path(""), self.lake.home.path().join("away"));
        self.history.push("  unmount the share".to_owned());
        std::fs::rename(&share, &away).and_then(|()| std::fs::create_dir(&share)).unwrap();
        self.run_to_the_end(&json!({}));
        self.expect_true_table();
        std::fs::rename(&away, &share).unwrap();
        Some(())
    }

    fn reload(&mut self) -> Option<()> {
        self.load(json!({}));
        let token = self.next_number().to_string();
        self.load(json!({"reload": {"glob": "**", "token": token}}));
        Some(())
    }
}
