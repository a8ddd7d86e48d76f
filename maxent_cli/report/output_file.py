"""A file that is written whole or not at all, and never over an input."""

from __future__ import annotations

import os
import stat
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self, TextIO

from maxent_cli.diagnostics import Diagnostic, counted
from maxent_cli.report.base import OutputError, Report
from maxent_cli.report.remarks import show_diagnostics
from maxent_cli.report.wording import sweep_point

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution


class WholeFile:
    """Writes beside the target and renames at the end. Leaving the `with` block any earlier leaves no trace.

    Whatever can be refused is refused on entry, before any time goes into solving.
    """

    def __init__(self, path: Path, suffixes: Collection[str] | None, inputs: Iterable[Path]) -> None:
        self.path = path
        self.suffix = path.suffix.lower()
        if suffixes and self.suffix not in suffixes:
            *others, last = suffixes
            message = f"cannot tell what to write to {path}"
            raise OutputError("output-format", message, f"end its name in {', '.join(others)} or {last}")
        self.refuse_inputs(inputs)
        with suppress(OSError):
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(0)):
                raise self._is_input("the file on standard input")
        self.cleanup = ExitStack()
        # Through a link, as a shell's `>` would.
        self._target = Path(os.path.realpath(path))
        self._unfinished = self._target.with_name(f".maxent-{os.urandom(6).hex()}.tmp")

    def __enter__(self) -> Self:
        with self._explaining():
            if not self._target.parent.is_dir():
                raise self._unwritable(f"there is no folder {self.path.parent}")
            if self._target.exists() and not self._target.is_file():
                raise self._unwritable("it is not a regular file")
            if self._target.exists() and not os.access(self._target, os.W_OK):
                raise self._unwritable("it is read-only")
            self.stream: BinaryIO = self.cleanup.enter_context(self._unfinished.open("xb"))
            with suppress(OSError):  # before any data goes in: the old file may have been private
                self._unfinished.chmod(stat.S_IMODE(self._target.stat().st_mode))
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # on a full disk, closing fails as the write did
            self.cleanup.close()
        self._unfinished.unlink(missing_ok=True)

    def _put_in_place(self) -> None:
        self.stream.flush()
        os.fsync(self.stream.fileno())
        self.stream.close()
        self._unfinished.replace(self._target)

    def refuse_inputs(self, inputs: Iterable[Path]) -> None:
        """Refuses to replace one of these files, or to add a part to one of these folders."""
        for source in inputs:
            with suppress(OSError):  # a file that is not there cannot be lost
                if self.suffix == ".parquet" and source.is_dir() and source.resolve() in self.path.resolve().parents:
                    message = f"{self.path} would become part of the input folder {source}"
                    raise OutputError("overwrites-input", message, "write it outside that folder")
                if self.path.samefile(source):
                    raise self._is_input(f"the input {source}")

    def _is_input(self, what: str) -> OutputError:
        return OutputError("overwrites-input", f"writing {self.path} would replace {what}", "choose another name")

    def _unwritable(self, why: str) -> OutputError:
        return OutputError("cannot-write", f"cannot write {self.path}: {why}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turns the system's errors into one that names the file."""
        try:
            yield
        except OSError as error:
            raise self._unwritable(error.strerror or str(error)) from error


class OutputFile(WholeFile, Report):
    """A file of solutions, written only if there is one for every problem. Rows of `each` may be left out."""

    def __init__(self, path: Path, suffixes: Collection[str] | None, inputs: Iterable[Path], remarks: TextIO) -> None:
        super().__init__(path, suffixes, inputs)
        self._remarks = remarks
        self._solved = self._incomplete = False
        self._zones_left_out = 0

    @abstractmethod
    def take(self, solution: Solution) -> None:
        """Writes a solution to `stream`, or keeps what is needed of it."""

    @abstractmethod
    def complete(self) -> None:
        """Writes what is left."""

    def add(self, solution: Solution) -> None:
        if solution.has_answer:
            self._solved = True
        elif solution.zone:
            self._zones_left_out += 1
        # That a point of a sweep has no answer is itself an answer, and its gap shows in the file.
        elif not (sweep_point(solution) and solution.status in ("infeasible", "no_maximum")):
            self._incomplete = True
        if not self._incomplete:
            with self._explaining():
                self.take(solution)

    def finish(self) -> None:
        if self._incomplete or not self._solved:
            why = "not every problem was solved" if self._solved else "there is no solution"
            show_diagnostics([Diagnostic("note", "not-written", f"{self.path} was not written: {why}")], self._remarks)
            return
        with self._explaining():
            self.complete()
            self._put_in_place()
        if self._zones_left_out:
            message = f"{self.path} leaves out {counted(self._zones_left_out, 'row')} of `each` with no answer"
            show_diagnostics([Diagnostic("note", "not-written", message)], self._remarks)
