"""What the manual tells its readers to type."""

import re

from .system import CHECKOUT


def commands_of_the_manual():
    text = (CHECKOUT / "docs/operator/README.md").read_text()
    return re.search(r"```sh\n(sudo apt install.*?)```", text, re.S)[1].splitlines()


def first_block_of(page, language):
    text = (CHECKOUT / page).read_text()
    return re.search(rf"^```{language}\n(.*?)^```", text, re.S | re.M)[1]
