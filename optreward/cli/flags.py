"""The arguments and flags that commands share, and what their text means."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

import optreward
from optreward.core.errors import InputError, quote

Spec = Annotated[str, typer.Argument(metavar="SPEC", help="A preset, a TOML file or gymnasium:ID.")]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change the spec. Repeats."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The run's folder; the same one resumes. [default: runs/...]"),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="The most cores to use. [default: all]")
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="local|auto|ADDRESS", help="Start a private Ray, or join a cluster."),
]
Device = Annotated[
    str | None, typer.Option(metavar="cpu|cuda", help="Use cuda for an NVIDIA GPU. [default: cpu]")
]
Json = Annotated[bool, typer.Option("--json", help="Print summary.json instead of a table.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what it would cost, and stop.")]
Stored = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Strategy = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only its worlds. Repeats.")
]
Replicate = Annotated[list[int] | None, typer.Option(metavar="N", help="Only its worlds. Repeats.")]
Reward = Annotated[
    list[str] | None,
    typer.Option(
        metavar="V,V,...", help="A value for each term, or TERM=V for some of them. Repeats."
    ),
]
Rewards = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE.csv", help="Columns for terms or a formula, learner settings and a name."
    ),
]
Formulas = Annotated[
    list[str] | None,
    typer.Option("--formula", metavar="TEXT", help="A reward as a formula. Repeats."),
]
Winners = Annotated[
    list[Path] | None,
    typer.Option("--from", metavar="RUN", help="A search's best reward, or evolved ones."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace files that --out already holds.")]


def parse_settings(assignments: list[str] | None, flag: str = "--set") -> dict[str, Any]:
    """Each KEY=VALUE, where the value is TOML or a bare word."""
    settings = {}
    for assignment in assignments or []:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals and text) or "\n" in text:
            raise InputError(f"{flag} {quote(assignment)} is not of the form section.key=VALUE.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            if text[0] in "[{\"'":
                raise InputError(
                    f"{flag} {key}: {quote(text)} is not a TOML value. Write lists as "
                    """[0.1, 0.3] or ["first", "random"], and quote them for the shell."""
                ) from None
            settings[key] = text
    return settings


def parse_numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(part) for part in text.strip("[] ").split(",")]
    except ValueError:
        raise InputError(f"{flag} {quote(text)} must be numbers with commas, as in 1,3.") from None


def given_rewards(
    reward: Reward, formulas: Formulas, rewards: Rewards, winners: Winners
) -> list[Any] | None:
    """The rewards that these four flags give, in this order, or None if they give none."""
    given: list[Any] = list(reward or [])
    given += [f"formula={text}" for text in formulas or []]
    given += rewards or []
    given += [optreward.load(folder) for folder in winners or []]
    return given or None
