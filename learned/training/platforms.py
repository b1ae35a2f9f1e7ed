"""What an IMU can be carried by, and the network that suits each."""

from os import PathLike

from learned.runtime.files import load

PLATFORMS = {"pedestrian": "equivariant", "rigid": "rigid"}


def platform_and_architecture(
    platform: str | None, architecture: str | None, start_from: str | PathLike[str] | None
) -> tuple[str, str]:
    """What is left out follows from the prior to be fine-tuned, or else from what is given."""
    if platform not in (None, *PLATFORMS):
        raise ValueError(f"platform is {platform!r}; expected one of {', '.join(PLATFORMS)}.")
    if start_from is not None:
        info = load(start_from).info
        if architecture not in (None, info["architecture"]):
            raise ValueError(
                f"architecture is {architecture}, but that of {start_from} is {info['architecture']}. "
                "Leave it out."
            )
        architecture, platform = info["architecture"], platform or info.get("provenance", {}).get("platform")
    platform = platform or ("rigid" if architecture == PLATFORMS["rigid"] else "pedestrian")
    return platform, architecture or PLATFORMS[platform]
