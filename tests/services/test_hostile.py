"""Under a cap of 1 GiB, each reader's worst small files load, or are refused with the name of a limit."""

import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import Lake
from servers import TAP, tool

ROW, RATIO = "max_row_bytes", "max_inflate_ratio"
MERGED, FLAT = {"fill_merged": True}, {"flatten_depth": 40}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


class Hostile(unittest.TestCase):
    IS_SLOW = True

    def meet(self, *cases):
        """Each case is a kind of file, the limit that refuses it or None, and perhaps settings."""
        for kind, limit, *keys in cases:
            with self.subTest(kind), tempfile.TemporaryDirectory() as folder:
                lake = Lake(TAP, folder)
                subprocess.check_call(
                    [tool("python/bin/python"), Path(__file__).with_name("hostile.py"), kind, lake.root]
                )
                (file,) = lake.root.iterdir()
                self.assertLess(file.stat().st_size, 3_200_000)
                command = lake.command(top={"threads": 2}, **dict(*keys))
                done = subprocess.run(
                    command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=cap_memory
                )
                self.assertEqual(done.returncode, 1 if limit else 0, done.stderr[-600:])
                if limit:
                    self.assertRegex(done.stderr[-2000:], f"{file.name}.*{limit}")

    def test_arrow(self):
        self.meet(
            ("arrow_dictionary", RATIO),
            ("arrow_dictionary_within_the_ratio", None),
            ("arrow_dictionary_in_a_list", ROW),
            ("arrow_nulls", RATIO),
            ("arrow_rows_of_nothing", RATIO),
            ("arrow_zeros", RATIO),
        )

    def test_parquet(self):
        self.meet(
            ("parquet_dictionary", RATIO),
            ("parquet_dictionary_in_a_list", ROW),
            ("parquet_nulls", RATIO),
            ("parquet_page", RATIO),
        )

    def test_avro(self):
        self.meet(
            ("avro_nulls", ROW),
            ("avro_many_lists_of_nulls", RATIO),
            ("avro_doubling_types", ROW),
            ("avro_doubling_types", "max_columns", FLAT),
            ("avro_endless_record", "max_json_depth"),
            ("avro_block", RATIO),
        )

    def test_archives(self):
        self.meet(("tar_name", RATIO), ("xz_dictionary", RATIO))

    def test_markup_and_json(self):
        self.meet(
            ("html_wide_span", ROW),
            ("html_wide_span", None, {"fill_merged": False}),
            ("html_tall_spans", RATIO),
            ("html_rows_without_tags", None),
            ("json_long_keys", ROW, FLAT),
            ("xml_long_names", ROW),
        )

    def test_workbooks(self):
        self.meet(
            ("xlsx_strings", RATIO),
            ("xlsx_long_cell", ROW),
            ("xlsx_one_string_across", ROW),
            # Below its default, the ratio counts before 1 GiB has been written.
            ("xlsx_one_string_down", RATIO, {RATIO: 999}),
            ("xlsx_merged_sheet", ROW, MERGED),
            ("ods_long_cell", ROW),
            ("ods_long_cells", RATIO),
        )
