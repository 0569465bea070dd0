//! What people do to files that leaves no doubt, so that no run may stop.

use serde_json::json;

use super::{Document, Office, Row};

impl Office<'_> {
    /// A first run may already find copies and versions.
    pub fn begin(&mut self) {
        for _ in 0..3 {
            let document = Document { is_pending: false, ..self.fresh_document() };
            self.add(document);
        }
        self.copy();
        self.send_a_new_version();
        self.load(json!({}));
    }

    pub fn do_an_everyday_thing(&mut self) {
        let harmless = [Self::deliver, Self::touch, Self::pack, Self::relocate, Self::copy, Self::grow, Self::withdraw];
        // A table that merges never removes a row, and takes equal rows for one.
        let others = [
            Self::correct,
            Self::correct,
            Self::send_a_new_version,
            Self::deliver_equal_sales,
            Self::download_the_next_one,
            Self::rotate,
            Self::bring_back,
            Self::write_half_a_row,
            Self::fill_an_empty_file,
        ];
        let choices = harmless.iter().chain(others.iter().filter(|_| !self.merges));
        let act: fn(&mut Self) -> Option<()> = *self.random.choice(choices.collect::<Vec<_>>()).unwrap();
        act(self);
    }

    fn deliver(&mut self) -> Option<()> {
        let document = self.fresh_document();
        self.add(document);
        Some(())
    }

    /// Another store has sold just the same.
    fn deliver_equal_sales(&mut self) -> Option<()> {
        let rows = self.random.choice(&self.documents)?.rows.clone();
        let document = Document { rows_in_file: rows.clone(), rows, ..self.fresh_document() };
        self.add(document);
        Some(())
    }

    /// A browser saves another month's report as `(12)`.
    fn download_the_next_one(&mut self) -> Option<()> {
        let first = self.pick(|document| document.is_there && !document.has_namesake)?;
        let stem = format!("{} ({})", first.stem, self.random.u8(50..99));
        let next = Document { stem, folder: first.folder, has_namesake: true, ..self.fresh_document() };
        self.documents.push(Document { has_namesake: true, ..first });
        self.add(next);
        Some(())
    }

    fn touch(&mut self) -> Option<()> {
        let document = self.pick(|document| document.is_there)?;
        self.add(document);
        Some(())
    }

    fn pack(&mut self) -> Option<()> {
        ["csv", "jsonl", "json", "xml"].contains(&self.format).then_some(())?;
        let document = self.pick(|document| document.is_there && document.ending != ".1")?;
        self.delete(&self.path(&document));
        self.add(Document { ending: if document.ending == ".gz" { "" } else { ".gz" }, ..document });
        Some(())
    }

    fn relocate(&mut self) -> Option<()> {
        let mut document = self.pick(|document| document.is_there)?;
        self.delete(&self.path(&document));
        // One with a namesake must not land where that has been.
        match self.random.u8(..if document.has_namesake { 1 } else { 4 }) {
            0 if document.has_namesake => document.stem = format!("{} {}", self.next_number(), document.stem),
            0 => document.stem = format!("checked {}", document.stem),
            _ => document.folder = self.random.choice(["", "archive/", "done/2026/", "processed/"])?,
        }
        self.add(document);
        Some(())
    }

    fn copy(&mut self) -> Option<()> {
        // It may be of a file that has just come or changed.
        let last = self
            .documents
            .pop_if(|last| last.is_there && last.is_pending && !last.has_namesake && last.copies.is_empty());
        let mut document = last.or_else(|| self.pick(|document| document.is_there))?;
        let (stem, number) = (&document.stem, document.copies.len() + 1);
        let copy = match self.random.u8(..3) {
            0 if number == 1 => Document { folder: "backup/", ..document.clone() },
            1 => Document { stem: format!("{stem} - Copy ({number})"), ..document.clone() },
            _ => Document { stem: format!("{stem} ({number})"), ..document.clone() },
        };
        if !self.lake.path(&self.path(&copy)).exists() {
            self.save(&copy);
            document.copies.push(self.path(&copy));
            document.has_equal_copy = true;
        }
        self.documents.push(document);
        Some(())
    }

    fn with_more_rows(&mut self, mut document: Document) -> Document {
        let count = self.random.usize(1..6);
        let rows = self.fresh_rows(count);
        document.rows.extend(&rows);
        document.rows_in_file.extend(rows);
        Document { has_equal_copy: false, ..document }
    }

    fn grow(&mut self) -> Option<()> {
        let document = self.pick(|document| document.is_there)?;
        let document = self.with_more_rows(document);
        self.add(document);
        Some(())
    }

    /// A log gains its last rows and gets another name, and the next one takes its place.
    fn rotate(&mut self) -> Option<()> {
        ["csv", "jsonl"].contains(&self.format).then_some(())?;
        let mut log =
            self.pick(|document| document.is_there && document.ending.is_empty() && !document.has_namesake)?;
        if self.random.bool() {
            log = self.with_more_rows(log);
        }
        let next = Document { folder: log.folder, stem: log.stem.clone(), has_namesake: true, ..self.fresh_document() };
        self.add(Document { ending: ".1", has_namesake: true, ..log });
        self.add(next);
        Some(())
    }

    /// A run comes while the last row lacks its last digit.
    fn write_half_a_row(&mut self) -> Option<()> {
        (self.format == "csv").then_some(())?;
        let document = self.pick(|document| document.is_there && document.ending != ".gz")?;
        let whole = self.with_more_rows(document);
        let (bytes, mut half) = (self.bytes(&whole), whole.clone());
        self.history.push(format!("  write {} but for its last digit", self.path(&whole)));
        self.lake.put(&self.path(&whole), &bytes[..bytes.len() - 2]);
        half.rows.last_mut()?.1 /= 10;
        self.documents.push(half);
        self.load(json!({}));
        self.documents.pop();
        self.add(whole);
        Some(())
    }

    fn fill_an_empty_file(&mut self) -> Option<()> {
        self.format.starts_with("csv").then_some(())?;
        let document = self.fresh_document();
        self.save(&Document { rows_in_file: Vec::new(), ..document.clone() });
        self.load(json!({}));
        self.add(document);
        Some(())
    }

    /// Changes, drops or inserts up to a quarter of the rows.
    pub fn corrected(&mut self, rows: &[Row]) -> Vec<Row> {
        let (mut rows, kind) = (rows.to_vec(), self.random.u8(u8::from(rows.len() < 6)..3));
        for _ in 0..self.random.usize(1..=(rows.len() / 4).max(1)) {
            let (place, row) = (self.random.usize(..rows.len()), self.fresh_rows(1)[0]);
            match kind {
                0 => drop(rows.remove(place)),
                1 => rows.insert(place, row),
                _ => rows[place] = row,
            }
        }
        rows
    }

    fn correct(&mut self) -> Option<()> {
        let document = self.pick(|document| document.is_there)?;
        let rows = self.corrected(&document.rows);
        self.add(Document { rows_in_file: rows.clone(), rows, has_equal_copy: false, ..document });
        Some(())
    }

    /// The same document under the name of its next version. The older file stays or goes.
    pub fn next_version(&mut self, mut document: Document, rows: Vec<Row>) -> Document {
        let (stem, number) = document.stem.rsplit_once(" v").unwrap_or((&document.stem, "1"));
        let stem = format!("{stem} v{}", number.parse::<u32>().unwrap() + 1);
        document.older_versions.push(self.path(&document));
        Document { stem, rows_in_file: rows.clone(), rows, has_equal_copy: false, ..document }
    }

    fn send_a_new_version(&mut self) -> Option<()> {
        let document = self.pick(|document| document.is_there && !document.has_namesake)?;
        let rows = self.corrected(&document.rows);
        let mut document = self.next_version(document, rows);
        if self.random.u8(..4) == 0 {
            self.delete(&document.older_versions.pop()?);
        }
        self.add(document);
        Some(())
    }

    /// With all its other files, or else leaving an equal copy for a run.
    fn withdraw(&mut self) -> Option<()> {
        (self.documents.iter().filter(|document| document.is_there).count() > 2).then_some(())?;
        let mut document = self.pick(|document| document.is_there && !document.has_namesake)?;
        self.delete(&self.path(&document));
        if document.has_equal_copy && self.random.bool() {
            self.documents.push(document);
            self.load(json!({}));
            document = Document { is_pending: true, ..self.documents.pop()? };
        }
        for path in document.copies.drain(..).chain(document.older_versions.drain(..)) {
            self.delete(&path);
        }
        self.documents.push(Document { is_there: false, has_equal_copy: false, ..document });
        Some(())
    }

    fn bring_back(&mut self) -> Option<()> {
        let document = self.pick(|document| !document.is_there && !document.has_namesake)?;
        self.add(Document { is_there: true, ..document });
        Some(())
    }
}
