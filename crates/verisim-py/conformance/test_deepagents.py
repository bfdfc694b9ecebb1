import subprocess
from pathlib import Path

import pytest
from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

from verisim.adapters.deepagents import VerisimSandbox

ERRORS = {FileNotFoundError: "file_not_found", PermissionError: "permission_denied", IsADirectoryError: "is_directory"}


class PlainShell(BaseSandbox):
    """deepagents' own `LocalShellBackend` does its file operations in Python, and is no `BaseSandbox`."""

    id = "plain"

    def __init__(self, directory):
        self.directory = directory

    def execute(self, command, *, timeout=None):
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.directory, capture_output=True, timeout=timeout, check=False
        )
        return ExecuteResponse(output=(done.stdout + done.stderr).decode(errors="replace"), exit_code=done.returncode)

    def upload_files(self, files):
        responses = []
        for path, content in files:
            if path.startswith("/"):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).write_bytes(content)
            responses.append(FileUploadResponse(path=path, error=None if path.startswith("/") else "invalid_path"))
        return responses

    def download_files(self, paths):
        return [self._download(path) for path in paths]

    def _download(self, path):
        if not path.startswith("/"):
            return FileDownloadResponse(path=path, error="invalid_path")
        try:
            return FileDownloadResponse(path=path, content=Path(path).read_bytes())
        except OSError as error:
            return FileDownloadResponse(path=path, error=ERRORS[type(error)])


class TestSandbox(SandboxIntegrationTests):
    @pytest.fixture
    def sandbox(self, side, project, request):
        return VerisimSandbox(request.getfixturevalue("workspace")) if side == "verisim" else PlainShell(project)

    @pytest.fixture
    def sandbox_backend(self, sandbox):
        return sandbox

    @pytest.fixture(autouse=True)
    def sandbox_test_root(self, project, side):
        self.project = project
        return str(project / "case")

    @property
    def sandbox_root_dir(self):
        return str(self.project)
