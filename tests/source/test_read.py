from cronctl.config import load_config
from cronctl.schedulers import Processes, SchedulerKind
from cronctl.source import read
from cronctl.source.spec import Framework, JobSpec


class Crontabs:
    """The least that a reader can be."""

    title = "crontab files"
    scheduler = SchedulerKind("crond", Processes.ONLY_ONE, "cronctl")

    def wants(self, path):
        return path.endswith("jobs.tab")

    def frameworks(self):
        return [Framework(title="five fields and a command", trigger_words=(), find=iter)]

    def read(self, tree, config, *, jobs_only):
        for path in filter(self.wants, tree.sources()):
            cron, command = tree.read(path).decode().rsplit(maxsplit=1)
            yield JobSpec(file=path, line=1, via="crontab", scheduler=self.scheduler, schedule=cron, label=command)


def test_a_new_kind_of_file_needs_only_a_reader_in_the_list(write, monkeypatch):
    monkeypatch.setattr(read, "READERS", (*read.READERS, Crontabs()))
    folder = write({"deploy/jobs.tab": "0 3 * * * backup", "tests/jobs.tab": "* * * * * fake"})
    [job] = read.read_inventory(folder, load_config(folder)).jobs
    assert (job.name, job.file, job.cron, job.scheduler) == ("backup", "deploy/jobs.tab", "0 3 * * *", "crond")
    assert "crontab files for: five fields and a command" in read.no_jobs(folder)
