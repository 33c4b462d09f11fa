"""How a pipeline reaches its Kafka cluster and logs in."""

from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr, WithJsonSchema, field_validator

from streams.events.settings import NamedFile, Settings

OUR_OPTIONS = {
    "bootstrap.servers",
    "metadata.broker.list",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "transactional.id",
    "enable.idempotence",
    "acks",
    "isolation.level",
    "enable.auto.commit",
    "enable.partition.eof",
    "auto.offset.reset",
    "partition.assignment.strategy",
}

LOGIN_OPTIONS = {
    *(f"ssl.{part}.{form}" for part in ("ca", "certificate", "key") for form in ("location", "pem")),
    *(f"ssl.{name}" for name in ("key.password", "crl.location", "cipher.suites", "endpoint.identification.algorithm")),
    *(f"sasl.{name}" for name in ("mechanism", "mechanisms", "username", "password")),
    *(f"sasl.oauthbearer.{name}" for name in ("method", "scope", "extensions")),
}
"""What both of the libraries that connect to Kafka can honour, together with `OAUTH_OPTIONS`."""
OAUTH_OPTIONS = {f"sasl.oauthbearer.{name}" for name in ("client.id", "client.secret", "token.endpoint.url")}
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")


def _joined(brokers: object) -> object:
    return ",".join(map(str, brokers)) if isinstance(brokers, list) else brokers


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Brokers = Annotated[str, BeforeValidator(_joined), WithJsonSchema({"type": ["string", "array"]})]
Option = Annotated[SecretStr, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]


class BrokerSettings(Settings):
    brokers: Brokers = Field("localhost:9092", min_length=1)
    """Where to find the cluster: `host:port`, or several."""
    options: dict[str, Option] = {}  # noqa: RUF012
    """librdkafka properties: TLS with PEM files, SASL, OAuth, time-outs."""
    password_file: NamedFile | None = None
    """A file that holds `sasl.password`."""

    @field_validator("options")
    @classmethod
    def _leave_ours_alone(cls, options: dict[str, SecretStr]) -> dict[str, SecretStr]:
        if taken := sorted(OUR_OPTIONS & options.keys()):
            raise ValueError(f"{', '.join(taken)} cannot be set: exact results depend on it")
        return options

    @field_validator("options")
    @classmethod
    def _can_log_in(cls, options: dict[str, SecretStr]) -> dict[str, SecretStr]:
        logins = {name for name in options if name.startswith(("ssl.", "sasl."))}
        if others := sorted(logins - LOGIN_OPTIONS - OAUTH_OPTIONS):
            hint = "; convert it with `openssl pkcs12`, and give PEM files" if "store." in others[0] else ""
            raise ValueError(f"{others[0]} is not supported{hint}")
        given = options.get("sasl.mechanism") or options.get("sasl.mechanisms")
        mechanism = given and given.get_secret_value()
        if "SASL" in options.get("security.protocol", SecretStr("")).get_secret_value().upper():
            if mechanism not in MECHANISMS:
                raise ValueError(f"sasl.mechanism must be one of {', '.join(MECHANISMS)}")
            if mechanism == "OAUTHBEARER" and (missing := sorted(OAUTH_OPTIONS - logins)):
                raise ValueError(f"OAUTHBEARER needs {', '.join(missing)}")
            method = options.get("sasl.oauthbearer.method", SecretStr("")).get_secret_value()
            if mechanism == "OAUTHBEARER" and method.lower() != "oidc":  # or librdkafka waits for a token for ever
                raise ValueError("OAUTHBEARER needs sasl.oauthbearer.method: oidc")
        return options
