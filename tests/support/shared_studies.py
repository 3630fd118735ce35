"""The reference studies, with parameters that their files do not state."""

import yaml


def shared_study(path, **by_kind):
    """The study as a mapping that runs from any folder. Each keyword is a kind, with what its analyses get."""
    study = yaml.safe_load(path.read_text())

    def anchored(entry):
        if isinstance(entry, dict):
            return {key: anchored(value) for key, value in entry.items()}
        return str(path.parent / entry) if isinstance(entry, str) and (path.parent / entry).is_file() else entry

    analyses = {name: each | by_kind.get(each["kind"], {}) for name, each in study["analyses"].items()}
    return anchored(study) | {"analyses": analyses}
