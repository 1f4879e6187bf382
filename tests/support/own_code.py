"""Saving each test's run the two walks over qualify's package, which would be a tenth of its time."""

from qualify.run import fingerprint


def fingerprint_once():
    """Have this process and its forks reuse the package's real fingerprint. A cold command still takes its own."""
    package = fingerprint._PACKAGE
    take = fingerprint.SystemWatcher._fingerprint_path
    known = take(fingerprint.SystemWatcher({}, (), (), ()), package)

    def known_or_taken(watcher, path):
        return known if path is package else take(watcher, path)

    fingerprint.SystemWatcher._fingerprint_path = known_or_taken
