"""Where a new table has the columns of training."""

from collections.abc import Collection

from fastclf._readers.columns import Header
from fastclf._readers.frames import Frame
from fastclf.encoding._plain import FEATURE_ROLES, TARGET, State


def feature_positions(state: State, header: Header, left_out: Collection[int] = ()) -> list[int]:
    """In the order of training. Without names on both sides, the columns that are not `left_out` count by position."""
    columns = state.columns or []
    if not (header.named and columns and columns[0].name is not None):
        return _by_position(state, header, left_out)[0]
    names = [str(column.name) for column in columns if column.role in FEATURE_ROLES]
    if len(absent := [name for name in names if not header.matches(name)]) > 1:
        listed = ", ".join(map(repr, absent[:10])) + f" and {len(absent) - 10} more" * (len(absent) > 10)
        raise header.refusal(f"{header.path} lacks the model's columns {listed}.")
    found = [header.find(name, "a feature of the model") for name in names]
    taken = set(left_out)
    for name, position in zip(names, found, strict=True):
        if position in taken:
            raise ValueError(f"{header.path} has no column left for {name!r}, a feature of the model.")
        taken.add(position)
    return found


def frame_positions(state: State, frame: Frame) -> list[int]:
    if frame.is_keyed and not (state.columns and state.columns[0].name is not None):
        raise ValueError("The model was fitted without column names, so it cannot take a dict. Give a list of rows.")
    return feature_positions(state, frame.header)


def target_position(state: State, header: Header, left_out: Collection[int] = ()) -> int | None:
    """None if training had no such column, or it cannot be told."""
    target = next((column for column in state.columns or () if column.role == TARGET), None)
    if target and target.name is not None and header.named:
        return header.find(target.name, "the target") if header.matches(target.name) else None
    return target and _by_position(state, header, left_out)[1]


def _by_position(state: State, header: Header, left_out: Collection[int]) -> tuple[list[int], int | None]:
    """The table has all columns of training, or all but the target, or only the features."""
    offered = [position for position in header.ordinary if position not in left_out]
    if state.columns is None and len(offered) == state.n_numbers:
        return offered, None
    whole = [column.role for column in state.columns or ()]
    features = [role for role in whole if role in FEATURE_ROLES]
    # All columns first: leaving out again one that training left out must not shift the others.
    for positions in (header.ordinary, offered):
        for roles in (whole, [role for role in whole if role != TARGET], features):
            if roles and len(roles) == len(positions):
                found = [position for position, role in zip(positions, roles, strict=True) if role in FEATURE_ROLES]
                if set(found).isdisjoint(left_out):
                    return found, positions[roles.index(TARGET)] if TARGET in roles else None
    raise WrongWidth(
        f"{header.path} has {len(offered)} columns to match by position, "
        f"but the model takes {len(features) or state.n_numbers}."
    )


class WrongWidth(ValueError):
    """A table's columns are too many or too few to be matched by position."""
