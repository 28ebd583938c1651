"""How each platform gets a build of the framework that can use its card."""

from fitscope.doctor.chain.patient import Patient, numbers
from fitscope.doctor.chain.verdict import Remedy

# CUDA under WSL2 needs Pascal, and so do TensorFlow's current wheels.
PASCAL = (6, 0)
LAST_WINDOWS_GPU_RELEASE = (2, 10)

_FIRST_WITH_CUDA_EXTRA = (2, 15)
_TURING = (7, 5)
WINDOWS_LIBRARIES = "conda install -c conda-forge cudatoolkit=11.2 cudnn=8.1.0"


def requirement(patient: Patient) -> str:
    """What to install, at the version that is there already where that can use a card."""
    version = (patient.version or "").partition("+")[0]
    pin = f"=={version}" if version.replace(".", "").isdecimal() else ""
    if (
        patient.is_windows
        and "tensorflow-gpu" in patient.distributions
        and (0,) < numbers(version) < (2, 1)
    ):
        return f"tensorflow-gpu{pin}"  # Before 2.1, the plain name was the CPU build's.
    if not patient.has_card or patient.is_windows or patient.backend == "torch":
        return f"{patient.backend}{pin}"
    if patient.backend == "jax":
        return f"jax[cuda{_cuda_for_jax(patient)}]{pin}"
    if patient.is_arm:
        return f"tensorflow{pin}"
    return f"tensorflow[and-cuda]{pin if numbers(version) >= _FIRST_WITH_CUDA_EXTRA else ''}"


def _cuda_for_jax(patient: Patient) -> int:
    """CUDA 12 suits every recent driver and more cards, so 13 only where it is there already."""
    has_13 = (patient.build.cuda_version or (0,))[0] == 13
    suits = (patient.driver.cuda_version or (0,))[0] >= 13
    return 13 if has_13 and suits and (patient.capability or _TURING) >= _TURING else 12


def reinstall(patient: Patient) -> tuple[str, ...]:
    """All of them go first: they share files, so removing one alone breaks the other."""
    present = [*patient.distributions]
    if patient.backend == "jax":
        present += [name for name in patient.build.distributions if name == "jaxlib"]
    removal = [patient.pip("uninstall", *present)] if present else []
    return (*removal, patient.pip("install", requirement(patient)))


def get_gpu_build(patient: Patient) -> Remedy:
    if patient.is_windows and patient.backend == "torch":
        return Remedy(
            "On Windows, a plain install of PyTorch is for the CPU. Remove it, then run the "
            "command that PyTorch's Get Started page gives for Windows and CUDA.",
            (patient.pip("uninstall", "torch"),),
        )
    if patient.is_arm and patient.has_card and patient.backend != "jax":
        return Remedy(f"On ARM, use NVIDIA's own build or container of {patient.name}.")
    if patient.backend == "jax":
        return Remedy("Add its CUDA plug-in.", (patient.pip("install", requirement(patient)),))
    if len(patient.distributions) > 1:
        fix = "Remove all of them, since they share their files, and install one again."
        return Remedy(fix, reinstall(patient))
    return Remedy("Replace it with the GPU build.", reinstall(patient))


def leave_native_windows(patient: Patient) -> Remedy:
    is_too_old = (patient.capability or PASCAL) < PASCAL
    if is_too_old and patient.backend == "tensorflow":
        return Remedy(
            "This card is too old for WSL2, so use TensorFlow 2.10, the last release with GPU "
            "support on Windows, in an environment of its own.",
            (
                "conda create -n tf-gpu python=3.10",
                "conda activate tf-gpu",
                WINDOWS_LIBRARIES,
                'python -m pip install "tensorflow<2.11" "numpy<2"',
            ),
        )
    if is_too_old:
        return Remedy("This card is too old for WSL2 as well. Use Linux, or the CPU.")
    package = "jax[cuda12]" if patient.backend == "jax" else "tensorflow[and-cuda]"
    return Remedy(
        "Train inside WSL2, which uses the Windows driver. Run the first command in PowerShell "
        "as an administrator, restart, and run the others in Ubuntu.",
        (
            "wsl --install",
            "sudo apt update && sudo apt install python3-venv",
            f"python3 -m venv ~/gpu && ~/gpu/bin/pip install '{package}' keras",
        ),
    )


def install_libraries(patient: Patient) -> Remedy:
    if patient.is_windows and patient.backend == "tensorflow":
        fix = "Install CUDA 11.2 and cuDNN 8.1, and put their bin folders on PATH. With conda:"
        return Remedy(fix, (WINDOWS_LIBRARIES,))
    if patient.backend == "torch":
        command = patient.pip("install", "--force-reinstall", requirement(patient))
        return Remedy("Install PyTorch again, with the libraries that it names.", (command,))
    if patient.backend == "tensorflow" and patient.is_arm:
        return Remedy("On ARM, install the CUDA and cuDNN that this build's maker names.")
    if patient.backend == "tensorflow" and not patient.build.has_cuda_extra:
        return Remedy(
            "This release cannot bring its own CUDA libraries. Move to one that does, or install "
            "the CUDA toolkit and cuDNN with these very file names.",
            (patient.pip("install", "--upgrade", "tensorflow[and-cuda]"),),
        )
    fix = "Install the CUDA libraries that it was built for. They need no CUDA toolkit."
    return Remedy(fix, (patient.pip("install", requirement(patient)),))
