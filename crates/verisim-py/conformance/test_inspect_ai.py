import pytest
from inspect_ai.util._sandbox.local import LocalSandboxEnvironment
from inspect_ai.util._sandbox.self_check import *

from verisim.adapters.inspect_ai import VerisimSandboxEnvironment


@pytest.fixture
async def sandbox_env(side):
    kind = VerisimSandboxEnvironment if side == "verisim" else LocalSandboxEnvironment
    environments = await kind.sample_init("conformance", None, {})
    yield environments["default"]
    await kind.sample_cleanup("conformance", None, environments, False)
