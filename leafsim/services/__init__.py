"""The application services: each user's workspace, the operations on it, and the background training jobs."""

from leafsim.services.demo_workspace import DemoWorkspace
from leafsim.services.workspace import Workspace

__all__ = ["DemoWorkspace", "Workspace"]
