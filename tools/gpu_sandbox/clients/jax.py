"""Makes JAX use a sandbox in place of the plugin and the libraries that pip installed.

JAX is not imported here. Its modules are changed as they arrive, so a script can still set JAX's
variables afterwards. JAX lays out its ROCm support as it does CUDA's, so this serves both.
"""

import functools
import importlib
import logging
import os
import sys
from types import ModuleType
from typing import Any

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.clients import import_hooks
from gpu_sandbox.launch import loading

_BRIDGE = "jax._src.xla_bridge"
_PRIORITY = 500  # That of pip's plugins, above the CPU's.
_log = logging.getLogger("gpu_sandbox")
_active: "_Activation | None" = None


def activate(directory: str | os.PathLike[str]) -> None:
    """See `gpu_sandbox.activate`."""
    root, runtime = loading.locate(directory)
    if _active:
        if _active.session.root != root:
            cause = f"cannot be used, since {_active.session.root} is already active"
            raise GpuSandboxError(root, cause, "Use one sandbox in each process.")
        return
    activation = _Activation(loading.Session(root, runtime))
    if activation.is_too_late():
        raise GpuSandboxError(
            root,
            "cannot be used, since JAX has already looked for its GPU libraries",
            "Call activate before importing JAX, or start the script with `gpu-sandbox run`.",
        )
    activation.session.refuse_conflicts()
    activation.install()


def activate_for_run(directory: str) -> None:
    """Called as JAX is imported. A sandbox that the script chose itself stays."""
    if not _active:
        _Activation(loading.Session(*loading.locate(directory))).install()


class _Activation:
    """The changes to JAX, each made when its module is imported."""

    def __init__(self, session: loading.Session) -> None:
        self.session, self.name = session, session.runtime.name
        # JAX's extension modules: solvers, sparse products, callbacks and so on.
        self.packages = f"jax_{self.name}*_plugin"
        cudart = next((session.root / "lib").glob("libcudart.so.*"), None)
        self.cudart = cudart.name if cudart else None
        self.own_package = f"jax_cuda{cudart.name.split('.')[2]}_plugin" if cudart else None
        self.plugin: str | None = None
        self.early_error: GpuSandboxError | None = None

    def is_too_late(self) -> bool:
        """Extension modules pick their CUDA runtime for good as they are imported."""
        started = getattr(sys.modules.get(_BRIDGE), "_plugins_registered", False)
        return started or bool(import_hooks.imported(f"{self.packages}.*"))

    def install(self) -> None:
        global _active
        self.session.set_environment()
        root = os.environ["GPU_SANDBOX_DIR"] = str(self.session.root)
        _active = self
        import_hooks.before_import(self.packages, self._admit_package)
        import_hooks.after_import(f"{self.packages}.*", self._seal_extension)
        import_hooks.after_import(_BRIDGE, self._join_discovery)
        import_hooks.after_import(f"jax_plugins.xla_{self.name}*", self._redirect_pip_plugin)
        if self.name == "cuda":
            # JAX passes this with each compilation, where it overrides XLA_FLAGS.
            import_hooks.after_import("jax._src.lib", lambda it: vars(it).update(cuda_path=root))

    def _admit_package(self, package: str) -> None:
        # JAX takes the newest package that imports, which may be for another CUDA.
        if self.own_package not in (None, package):
            raise ModuleNotFoundError(f"{package} does not suit {self.session.root}", name=package)
        # What the modules open in their constructors, or link to, must be loaded before them.
        try:
            self.session.refuse_conflicts()
            self.session.open(self.cudart or os.path.basename(self.session.runtime.plugin))
        except GpuSandboxError as error:
            self.early_error = error  # It matters only if the GPU turns out to be wanted.

    def _seal_extension(self, module: ModuleType) -> None:
        path = getattr(module, "__file__", None) or ""
        if path.endswith(".so"):
            self.session.adopt(path)

    def _redirect_pip_plugin(self, module: ModuleType) -> None:
        """Keep pip's start-up code, which suits its JAX, but with our plugin and libraries."""
        names, initialize = vars(module), getattr(module, "initialize", None)
        major = module.__name__.removeprefix("jax_plugins.xla_")
        usable = "_get_library_path" in names and self.own_package in (None, f"jax_{major}_plugin")
        names.update(
            initialize=lambda: initialize() if initialize and usable and self.plugin else None,
            _get_library_path=lambda: self.plugin,
            _load_nvidia_libraries=lambda: None,
            # It would load every library, and object to any that was left out on purpose.
            _check_cuda_versions=lambda *_, **__: None,
        )

    def _join_discovery(self, bridge: Any) -> None:
        """Open the plugin before JAX's discovery, which would swallow an error and use the CPU."""
        discover_installed = bridge.discover_pjrt_plugins

        def discover() -> None:
            self.plugin = self._open_plugin()
            discover_installed()
            if self.plugin and self.name not in bridge._backend_factories:
                self._register(bridge, self.plugin)

        bridge.discover_pjrt_plugins = discover

    def _open_plugin(self) -> str | None:
        """The plugin's path, or None if it cannot be opened and JAX is kept off the GPU anyway."""
        chosen = importlib.import_module("jax._src.config").jax_platforms.value or ""
        asked_for = bool({self.name, "gpu"} & set(chosen.replace(",", " ").split()))
        has_gpu = bool(loading.device_files(self.session.runtime))
        try:
            if self.early_error:
                raise self.early_error
            self.session.refuse_conflicts()
            plugin = self.session.open_plugin(need_driver=asked_for or (has_gpu and not chosen))
        except GpuSandboxError:
            if chosen and not asked_for:
                return None
            raise
        if not has_gpu and not chosen:
            _log.warning("This host shows no GPU. `gpu-sandbox doctor` says more.")
        if not import_hooks.imported(self.packages):
            _log.warning(
                "JAX's GPU extension modules are missing, so solvers, sparse products and "
                "callbacks will fail. Run `pip install --no-deps %s` with your jaxlib's version.",
                (self.own_package or self.packages).replace("_", "-"),
            )
        return str(plugin)

    def _register(self, bridge: Any, plugin: str) -> None:
        """Do what pip's start-up code does, where the wheel that has it is not installed."""
        client = importlib.import_module("jax._src.lib").xla_client
        options = client.generate_pjrt_gpu_plugin_options()
        api = bridge.register_plugin(
            self.name, priority=_PRIORITY, library_path=plugin, options=options
        )
        if packages := import_hooks.imported(self.packages):
            module = f"{packages[0].__name__}.{self.name}_plugin_extension"
            _register_handlers(client, importlib.import_module(module), api, self.name.upper())


def _register_handlers(client: Any, extension: Any, api: object, platform: str) -> None:
    """Let JAX's FFI targets and types reach the plugin."""
    client.register_custom_call_handler(
        platform, functools.partial(extension.register_custom_call_target, api)
    )
    client.register_custom_type_handler(
        platform, functools.partial(extension.register_custom_type, api)
    )
    for type_name, value in extension.ffi_types().items():
        client.register_custom_type(type_name, value, platform=platform)
    for target, value in extension.ffi_handlers().items():
        client.register_custom_call_target(target, value, platform=platform, api_version=1)
