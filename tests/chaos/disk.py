"""A small disk in memory for the run's PostgreSQL. It is filled by shrinking it, so no other disk is touched."""

import shutil
import subprocess


class Disk:
    def __init__(self, folder, megabytes):
        self.folder, self.size = folder, megabytes * 2**20
        folder.mkdir(mode=0o700)
        # Why there is none, and the folder is an ordinary one.
        self.refusal = self._mount("-t", "tmpfs", "-o", f"size={self.size},mode=0700", "dozhim-chaos")

    def fill(self):
        assert not self.refusal
        # It is refused if something has been written since we measured.
        while self._mount("-o", f"remount,size={shutil.disk_usage(self.folder).used}"):
            assert self.folder.is_mount()

    def make_room(self):
        refusal = self._mount("-o", f"remount,size={self.size}")
        assert not refusal, refusal

    def remove(self, *, keep_files):
        if not self.refusal:
            if keep_files:
                shutil.copytree(self.folder, self.folder.with_name(f"{self.folder.name}-kept"))
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    def _mount(self, *options):
        try:
            done = subprocess.run(
                ["mount", *options, self.folder], capture_output=True, text=True, check=False
            )
        except OSError as error:
            return str(error)
        return done.stderr.strip() or "mount failed" if done.returncode else ""
