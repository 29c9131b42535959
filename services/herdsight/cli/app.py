"""The command tree, and what its commands share."""

import json
from collections.abc import Mapping
from typing import Annotated

import typer

app = typer.Typer(
    help="Turn farm camera video into named animals.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def group(name: str, summary: str, *, runs_alone: bool = False) -> typer.Typer:
    commands = typer.Typer(help=summary, no_args_is_help=not runs_alone, rich_markup_mode=None)
    app.add_typer(commands, name=name)
    return commands


train = group("train", "Train a model on your own data.")
evaluate = group("evaluate", "Score a model or tracks against labels.")
models = group("models", "Export the default models and write Triton's model repository.", runs_alone=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def print_scores(scores: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores, ensure_ascii=False))
        return
    for name, value in scores.items():
        print(f"{name}: {json.dumps(value, ensure_ascii=False)}")
