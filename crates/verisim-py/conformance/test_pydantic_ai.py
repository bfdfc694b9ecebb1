import shutil

import pytest
from pydantic_ai.workspaces import LocalWorkspaceBackend
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from verisim.adapters.pydantic_ai import VerisimBackend


class TestBackend(WorkspaceBackendSuite):
    @pytest.fixture
    def destructive_backend(self, side, project, request):
        """Each case has a directory of its own, which may be destroyed."""
        if side == "local":
            return lambda: LocalWorkspaceBackend(project)
        workspace = request.getfixturevalue("workspace")
        return lambda: VerisimBackend(workspace)

    @pytest.fixture(autouse=True)
    def backend(self, destructive_backend):
        return destructive_backend()

    @pytest.fixture
    def attach_backend(self, destructive_backend):
        return lambda ref: destructive_backend()

    @pytest.fixture
    def destroy_environment(self, side, project, request):
        async def destroy(backend):
            if side == "verisim":
                request.getfixturevalue("workspace").end()
            shutil.rmtree(project)

        return destroy
