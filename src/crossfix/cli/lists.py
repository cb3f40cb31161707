"""Options that take several values after one flag."""

from typing import Any

from typer.core import TyperCommand


class ListsCommand(TyperCommand):
    """Reads `--scores A B` as `--scores A --scores B`, for every option that may be repeated."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {flag for param in self.params if param.multiple for flag in param.opts}
        spelt_out: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag in repeatable and spelt_out[-1] != flag:
                spelt_out.append(flag)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)
