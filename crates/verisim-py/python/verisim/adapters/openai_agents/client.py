"""Makes and resumes sessions."""

from __future__ import annotations

from agents.sandbox import Manifest
from agents.sandbox.session import BaseSandboxClient, SandboxSession, SandboxSessionState
from agents.sandbox.snapshot import NoopSnapshot, SnapshotBase, SnapshotSpec

from ...workspace import Workspace
from .session import VerisimSession, VerisimSessionState


class VerisimSandboxClient(BaseSandboxClient[None]):
    """Each session works in `workspace`, which outlives it.

    So no snapshot is taken, whatever the run asks for: restoring one would first empty a directory of the user's.
    """

    backend_id = "verisim"
    supports_default_options = True

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        manifest = self._validate_manifest_for_create(manifest or Manifest())
        if manifest.root == Manifest().root:
            manifest = manifest.model_copy(update={"root": str(self._workspace.root)}, deep=True)
        return await self.resume(VerisimSessionState(manifest=manifest, snapshot=NoopSnapshot(id="verisim")))

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        if not isinstance(state, VerisimSessionState):
            raise TypeError(f"Verisim cannot resume a session of {state.type}")
        if state.manifest.root != str(self._workspace.root):
            raise ValueError(
                f"the manifest's root is {state.manifest.root}, but the workspace is {self._workspace.root}"
            )
        state.assert_path_grants_rebound()
        return self._wrap_session(VerisimSession(self._workspace, state))

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """The files are the user's, and the task ends when its owner ends it."""
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, VerisimSessionState)
