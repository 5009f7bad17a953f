"""The real OpenTelemetry and Sentry integrations, which patch redis-py for a whole process."""

import textwrap

import pytest

OPEN = """
    import asyncio, russet.asyncio
    r = russet.Redis(sys.argv[1], keeper=sys.argv[1] != ":memory:")
    awaited = russet.asyncio.Redis(store=r.store)
    r.ping(), asyncio.run(awaited.ping())
"""
CALLS = """
    async def calls():
        for _ in range(2):
            r.set("k", 1), r.get("k"), r.incr("k"), r.pipeline().set("k", 1).get("k").execute()
            await awaited.get("k"), await awaited.pipeline().set("k", 1).get("k").execute()
"""
OPENTELEMETRY = """
    from opentelemetry.instrumentation.redis import RedisInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    RedisInstrumentor().instrument(tracer_provider=provider)

    def trace():
        exporter.clear()
        asyncio.run(calls())
        return [span.name.replace(" ", "+") for span in exporter.get_finished_spans()]
"""
SENTRY = """
    import sentry_sdk
    from sentry_sdk.integrations.redis import RedisIntegration
    crumbs = []
    sentry_sdk.init(
        default_integrations=False,
        integrations=[RedisIntegration()],
        before_breadcrumb=lambda crumb, hint: crumbs.append(crumb),
    )

    def trace():
        crumbs.clear()
        asyncio.run(calls())
        names = (crumb["message"].split()[0] for crumb in crumbs)
        return [name.replace("redis.pipeline.execute", "SET+GET") for name in names]
"""


@pytest.mark.parametrize("tracer", [OPENTELEMETRY, SENTRY], ids=["OpenTelemetry", "Sentry"])
@pytest.mark.parametrize("case", ["traced first", "opened first, with a keeper"])
def test_every_command_and_pipeline_is_traced(start_program, tmp_path, tracer, case):
    parts, path = (
        ([tracer, OPEN], ":memory:") if case == "traced first" else ([OPEN, tracer], tmp_path)
    )
    source = "\n".join(map(textwrap.dedent, [*parts, CALLS, "print(*trace())"]))
    expected = ["SET", "GET", "INCRBY", "SET+GET", "GET", "SET+GET"] * 2
    assert start_program(source, path).finish() == expected
