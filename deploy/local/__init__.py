"""Real Kafka and Redis on free loopback ports, for tests, benchmarks and local work."""

from deploy.local.kafka import Kafka
from deploy.local.redis import Redis, RedisCluster
from deploy.local.server import LaunchError, NotInstalledError, free_port

__all__ = ["Kafka", "LaunchError", "NotInstalledError", "Redis", "RedisCluster", "free_port"]
