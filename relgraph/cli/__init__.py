"""The command line: the only part that knows Hydra."""

import warnings

warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # PyG's own use of it, on import
