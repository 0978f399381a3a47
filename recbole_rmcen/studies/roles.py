"""The parts that models play in a study. properties/roles.yaml explains them."""

from recbole_rmcen.plugin.config.files import packaged, read_settings

_ROLES = read_settings(packaged("properties", "roles"))
CONTENDERS: tuple[str, ...] = tuple(_ROLES["contenders"])
UNTUNED: tuple[str, ...] = tuple(_ROLES["untuned"])
DEFAULT_MODELS: tuple[str, ...] = (*CONTENDERS, *_ROLES["baselines"])
DEFAULT_MODELS_BY_TIME: tuple[str, ...] = (*DEFAULT_MODELS, *_ROLES["by_time"])
DEFAULT_MODEL: str = read_settings(packaged("properties", "protocol"))["model"]
