"""What only a real disk, another process or a signal can do to a local folder."""

import os
import subprocess
import tempfile
import time
import unittest

from harness import Lake
from servers import TAP, UNPRIVILEGED
from store_suite import ROWS, Server, long_file


class Local(unittest.TestCase):
    env, read_while = {}, Server.read_while
    test_a_folder_that_cannot_be_opened_fails_the_listing = Server.test_a_folder_that_cannot_be_opened_fails_the_listing
    test_names_that_are_not_utf8_each_load_once = Server.test_names_that_are_not_utf8_each_load_once
    test_a_rewrite_is_never_spliced = Server.test_a_file_that_is_rewritten_in_place_is_never_spliced
    test_a_log_may_grow_while_it_is_read = Server.test_a_log_may_grow_while_it_is_read

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))

    def keys(self, **keys):
        return keys

    def sync(self, **keys):
        return self.lake.call([*UNPRIVILEGED, *self.lake.command(**keys)]).read_messages()

    def test_a_rewrite_that_keeps_the_size_and_the_time(self):
        def rewrite(file):
            file.write(long_file("y", 8 * ROWS))
            file.flush()
            os.utime(file.name, (self.lake.clock,) * 2)

        self.assertNotIn("yyyyyyyy", self.read_while(rewrite).fails(1, "changed").out)

    def test_a_chmod_or_a_new_file_in_its_place_disturbs_nothing(self):
        for meddle in (lambda file: os.chmod(file.name, 0o600), lambda file: os.unlink(file.name)):
            self.assertEqual(self.read_while(meddle).ok().out.count('"RECORD"'), 8 * ROWS)

    def test_one_signal_ends_a_run_whose_target_takes_nothing(self):
        command = self.lake.put("a.csv", long_file()).command()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as tap:
            tap.stdout.read(1)
            time.sleep(0.5)
            tap.terminate()
            self.assertEqual(tap.wait(timeout=20), 1)
