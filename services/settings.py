"""Settings, from CTM_* environment variables. docs/running.md lists them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ctm_stream.errors import InputError

Port = Annotated[int, Field(ge=0, le=65535)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CTM_", env_ignore_empty=True)

    data: Path = Path("ctm-data")
    host: str = "127.0.0.1"
    port: Port = 8000
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s?#@/]+(/[^\s?#]*)?$")] | None = None
    metrics_port: Port | None = None
    api_key: SecretStr | None = None
    wait_seconds: Annotated[float, Field(gt=0, le=50)] = 10.0
    idle_seconds: Annotated[int, Field(ge=1)] = 30
    max_connections: Annotated[int, Field(ge=2)] = 10_000
    key_rate: Annotated[float, Field(gt=0)] = 2000.0
    private_calls: bool = False
    gradebook_seconds: Annotated[float, Field(gt=0)] = 60.0

    bank: Path | None = None
    rules: Path | None = None
    frozen: bool = False
    batch_size: Annotated[int, Field(ge=1, le=100_000)] = 20_000
    calibration_answers: Annotated[int, Field(ge=10_000)] = 1_000_000
    calibration_seconds: Annotated[float, Field(gt=0)] = 900.0

    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")] = "ctm"
    partitions: Annotated[int, Field(ge=1, le=10_000)] = 12
    redis_url: SecretStr | None = None
    kafka_brokers: str | None = None
    kafka_replicas: Annotated[int, Field(ge=1, le=100)] | None = None
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None

    @property
    def is_cluster(self) -> bool:
        return self.kafka_brokers is not None


def load_settings(*, cluster_only: bool = False, **options: Any) -> Settings:
    """Options that were given on the command line win over the environment."""
    try:
        settings = Settings(**{name: v for name, v in options.items() if v is not None})
    except ValidationError as error:
        causes = [f"CTM_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()]
        raise InputError("; ".join(causes)) from None
    given = settings.kafka_brokers is not None, settings.redis_url is not None
    if (cluster_only or any(given)) and not all(given):
        raise InputError(
            "A cluster needs both CTM_KAFKA_BROKERS and CTM_REDIS_URL. "
            "With neither, `ctm-stream serve` runs everything on one SQLite file."
        )
    return settings
