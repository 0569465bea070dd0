"""Delta tables that the deltalake package wrote, as sources."""

import json
import struct
import tempfile
import unittest

from harness import Lake, Warehouse
from lakehouse import Lakehouse, deltalake
from servers import TAP

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
WRITE = "write_deltalake(path, pa.table({}), mode='append', {})".format


def deletion_vector(*rows):
    """Inline, as the protocol has it: a mark, and then one Roaring bitmap with one array of rows."""
    packed = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    words = struct.iter_unpack(">I", packed + bytes(-len(packed) % 4))
    text = "".join(Z85[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))
    return {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(packed), "cardinality": len(rows)}


class Sources(unittest.TestCase):
    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))

    def change(self, code, folder=""):
        return deltalake(self.lake.root / folder, code)

    def actions(self, version):
        lines = (self.lake.root / f"_delta_log/{version:020}.json").read_text().splitlines()
        return {kind: action for line in lines for kind, action in json.loads(line).items()}

    def commit(self, version, **actions):
        lines = [json.dumps({kind: action}) for kind, action in actions.items()]
        self.lake.put(f"_delta_log/{version:020}.json", "\n".join(lines))

    def test_every_kind_of_table_follows_deletes_updates_and_compactions(self):
        tables = [Warehouse(self.lake), Warehouse(self.lake, key_properties=["id"]), Lakehouse(self.lake)]
        rows = [(1, "n z", 7), (2, "a/u", 7), (3, None, 8)]
        steps = [
            (
                WRITE(
                    {"id": [1, 2, 3], "land": ["n z", "a/u", None], "year": [7, 7, 8]}, "partition_by=['land', 'year']"
                ),
                rows,
            ),
            (WRITE({"id": [1], "land": ["n z"], "year": [7]}, ""), rows[:1] + rows),
            ("table().optimize.compact(); table().create_checkpoint()", rows[:1] + rows),
            (
                "table().delete('id = 1'); table().update(new_values={'id': 4}, predicate='id = 3')",
                [rows[1], (4, None, 8)],
            ),
            ("table().delete(); table().vacuum(0, False, False)", []),
        ]
        for code, wanted in steps:
            self.change(code)
            for table in tables:
                self.assertNotIn("WARNING", table.sync().ok().err)
                self.assertEqual(table.holds("id", "land", "year"), sorted(set(wanted)) if table.keys else wanted)

    def test_an_append_sends_only_its_own_rows(self):
        table = Warehouse(self.lake)
        for ids in ([1, 2], [3]):
            self.change(WRITE({"id": ids}, ""))
            self.assertEqual(table.sync().column(), ids)
        self.assertEqual(table.sync().column(), [])

    def test_deletion_vectors(self):
        self.change(WRITE("{'id': range(5000)}", "configuration={'delta.enableDeletionVectors': 'true'}"))
        table, file = Warehouse(self.lake), self.actions(0)["add"]
        for version, rows in enumerate([(1, 4000), (0, 1, 4000, 4999)], 1):
            table.sync().ok()
            before, file = file, file | {"deletionVector": deletion_vector(*rows)}
            self.commit(version, remove=before, add=file)
            table.sync().ok()
            self.assertTrue(table.holds("id") == [id for id in range(5000) if id not in rows])
        self.assertEqual(self.change("import polars; show(polars.read_delta(path).height)"), 4996)

    def test_mapped_columns(self):
        self.change(WRITE({"col-1": [1], "col-2": ["x"]}, ""))
        metadata = self.actions(0)["metaData"]
        schema = json.loads(metadata["schemaString"])
        for number, (field, name) in enumerate(zip(schema["fields"], ("id", "Given Name"), strict=True), 1):
            field["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": field["name"]}
            field["name"] = name
        mapping = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"}
        metadata |= {"schemaString": json.dumps(schema), "configuration": mapping}
        self.commit(1, protocol={"minReaderVersion": 2, "minWriterVersion": 5}, metaData=metadata)
        self.assertEqual(self.lake.sync().rows(), [{"id": 1, "given_name": "x"}])

    def test_a_log_that_cannot_be_followed_is_a_stop_and_deletes_nothing(self):
        self.change(WRITE({"id": [1]}, ""))
        table = Warehouse(self.lake)
        table.sync().ok()
        self.commit(1, add=self.actions(0)["add"] | {"path": "../../outside.parquet"})
        table.sync().fails(1, "outside.parquet")
        features = {"readerFeatures": ["timeMachine"], "writerFeatures": ["timeMachine"]}
        self.commit(1, protocol={"minReaderVersion": 3, "minWriterVersion": 7, **features})
        table.sync(invalid_format_action="ignore").fails(1, "timeMachine")
        self.assertEqual(table.holds("id"), [1])

    def test_beside_plain_files_it_needs_an_entry_of_its_own_which_init_writes(self):
        self.change(
            WRITE({"id": [1]}, "") + "; write_deltalake(path, pa.table({'id': [2]}), mode='overwrite')", "sales"
        )
        self.lake.ids(stock=[3]).sync().fails(1, "Delta table sales/", "stock.csv")
        tables = self.lake.call([TAP, "--init", self.lake.root]).json()["tables"]
        self.assertEqual(self.lake.sync(tables=tables).tables(), {"stock": [3], "sales": [2]})
