"""Builds the guest's disk, initramfs and tools from this machine's apt sources and compiler."""
import shutil
import subprocess
import tempfile
from pathlib import Path

from .cache import cached

KERNELS = ("6.1", "6.12")
SUITE = "bookworm"
RECIPE = Path(__file__).resolve().parent.parent / "image"
TOOLS = RECIPE.parent / "tools"
BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "ext4")


def output(*command, **options):
    """Runs a command on the host. Its standard error is shown only when it fails."""
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout[-4000:]}{result.stderr[-4000:]}")
    return result.stdout


def disk():
    """A directory with root.img and, for each kernel, its vmlinuz and the modules that reach the root disk."""
    return cached("disk", [RECIPE / "packages", RECIPE / "customize", BOOT_MODULES], _make_disk)


def _apt_sources():
    targets = output("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main",
                     "Identifier: Packages", "Origin: Debian", "Component: main")
    sources = sorted({line for line in targets.splitlines() if SUITE in line and "backports" not in line})
    if not sources:
        raise RuntimeError(f"apt knows no source of Debian {SUITE}: run apt-get update")
    return sources


def _make_disk(directory):
    packages = [word for line in (RECIPE / "packages").read_text().splitlines() for word in line.split("#")[0].split()]
    # Proxies and the like apply to the guest's downloads too.
    options = output("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https",
                     "Acquire::Check-Valid-Until", "Acquire::Check-Date").splitlines()
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        root = Path(scratch)
        root.chmod(0o755)
        output("mmdebstrap", "--variant=apt", "--include=" + ",".join(packages),
               *(f"--aptopt={option}" for option in options),
               "--customize-hook", RECIPE / "customize", SUITE, root, *_apt_sources())
        for kernel in KERNELS:
            _extract_kernel(root, kernel, directory / kernel)
        shutil.copy(root / "bin/busybox", directory)
        output("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", "-d", root, directory / "root.img", "3G")


def _extract_kernel(root, kernel, target):
    [vmlinuz] = root.glob(f"boot/vmlinuz-{kernel}.*")
    (target / "modules").mkdir(parents=True)
    shutil.copy(vmlinuz, target / "vmlinuz")
    plan = output("chroot", root, "modprobe", "--show-depends", "--all",
                  "--set-version", vmlinuz.name.removeprefix("vmlinuz-"), *BOOT_MODULES)
    modules = dict.fromkeys(line.split()[1] for line in plan.splitlines() if line.startswith("insmod"))
    for position, module in enumerate(modules):
        shutil.copy(f"{root}{module}", target / "modules" / f"{position:02}-{Path(module).name}")


def _compile(name, directory, *flags):
    output("gcc", "-O1", "-Wall", "-Wextra", "-pthread", "-o", directory / name, TOOLS / f"{name}.c", *flags)


def boot_files(kernel):
    """A directory with the kernel's vmlinuz and initramfs."""
    source = disk()

    def make(directory):
        tree = directory / "tree"
        shutil.copytree(source / kernel / "modules", tree / "modules")
        (tree / "rescue").mkdir()
        shutil.copy(source / "busybox", tree / "rescue")
        shutil.copy(RECIPE / "init", tree)
        _compile("agent", tree / "rescue", "-static")
        names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
        output("cpio", "-o", "-H", "newc", "-O", directory / "initramfs", input=names, cwd=tree)
        shutil.copy(source / kernel / "vmlinuz", directory)
        shutil.rmtree(tree)

    return cached("boot", [source.name, kernel, RECIPE / "init", TOOLS / "agent.c"], make)


def tools():
    """The programs that make stalls. They go in with the build, so that a change needs no new image."""
    def make(directory):
        for name, flag in flags.items():
            _compile(name, directory, flag)

    flags = {"stall": "-static", "load": "-static", "nbd": "-static", "hung_fuse": "-lfuse3"}
    directory = cached("tools", [TOOLS / f"{name}.c" for name in flags], make)
    return [directory / name for name in flags]
