"""A plain Faust agent that reads growth events.

    CTM_KAFKA_BROKERS=127.0.0.1:9092 python examples/growth_agent.py worker --without-web

Events come at least once, so act on each `id` only once. Catch your own errors: Faust skips an
event whose handler raises.
"""

import os

import faust

brokers = os.environ["CTM_KAFKA_BROKERS"].split(",")
prefix = os.environ.get("CTM_PREFIX", "ctm")

app = faust.App(f"{prefix}-growth-agent", broker=[f"kafka://{broker}" for broker in brokers])
events = app.topic(f"{prefix}.events", key_serializer="raw", value_serializer="json")


@app.agent(events)
async def growth(stream):
    async for event in stream:
        if event["type"] == "ctm.growth":
            data = event["data"]
            change = f"from {data['from_mastery']:.2f} to {data['to_mastery']:.2f}"
            print(f"{data['learner']} grew in {data['skill']} {change} (event {event['id']})")


if __name__ == "__main__":
    app.main()
