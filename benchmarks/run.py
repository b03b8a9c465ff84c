"""Times every feature at three sizes, and prints the tables of docs/performance.md. It needs Linux."""

import argparse
import pkgutil

from timing import SIZES, Bench, in_empty_folder

# A part is imported only when it runs, since some need a screen or a browser.
PARTS = {
    "backgrounds": "kernels:backgrounds",
    "observers": "kernels:observers",
    "measures": "kernels:measures",
    "processing": "processing:steps",
    "start": "commands:start",
    "study": "commands:study",
    "processed": "commands:processed",
    "volumes": "commands:volumes",
    "free-response": "commands:free_response",
    "managing": "commands:managing",
    "tables": "commands:tables",
    "workers": "sharing:workers",
    "busy": "sharing:busy",
    "window": "station:window",
    "viewing": "viewing:tools",
    "browser": "serving:browser",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--quick", action="store_const", const=["small"], dest="sizes", help="only the small size")
    parser.add_argument("--cpu", action="store_true", help="processor time with one worker, for a busy machine")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}. The parts are {', '.join(PARTS)}.")
    for name in options.parts or PARTS:
        part = pkgutil.resolve_name(PARTS[name])
        print(f"\n## {name}\n\n{part.__doc__}\n", flush=True)
        with in_empty_folder():
            part(Bench(options.sizes, options.cpu))


if __name__ == "__main__":
    main()
