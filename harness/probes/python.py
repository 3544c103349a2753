"""The outline of a Python file."""

import ast
import io
import tokenize
from collections.abc import Iterator

from harness.probes.outline import Outline, Span, Statement, nearest_first

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NOT_CODE = {tokenize.COMMENT, tokenize.ENCODING}


def outline(source: bytes) -> Outline:
    statements: dict[int, Statement] = {}
    declarations: set[int] = set()
    entries: list[Span] = []

    def visit(block: list[ast.stmt], first_free: int, in_function: bool) -> None:
        """The lines from `first_free` to the first statement are its `def`, `else` or the like."""
        for node in block:
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            if _is_inert(node, in_function):
                code.difference_update(lines)
        live = [node for node in block if not _is_inert(node, in_function)]
        starts = [node.lineno for node in live]
        for node in live:
            inner, end = [*_blocks_in(node)], node.end_lineno or node.lineno
            is_function = isinstance(node, _FUNCTIONS)
            head_end = max(node.lineno, inner[0][0].lineno - 1) if inner else end
            if is_function and not in_function:
                head_end = first_free - 1  # Its head counts as run when its body has.
            own = range(node.lineno, head_end + 1)
            statement = Statement([_start_of(node)], nearest_first(own, starts), not in_function)
            for line in range(first_free, head_end + 1):
                statements.setdefault(line, statement)
            first_free = head_end + 1
            if is_function:
                entries.extend([_start_of(n) for n in inner[0] if not _is_inert(n, True)][:1])
            for each in inner:
                visit(each, first_free, in_function or is_function)
                first_free = (each[-1].end_lineno or end) + 1
            first_free = end + 1
        if block and not live:
            declarations.update(range(first_free, block[0].lineno))

    module = ast.parse(source)
    code = {
        line
        for token in tokenize.tokenize(io.BytesIO(source).readline)
        if token.string.strip() and token.type not in _NOT_CODE
        for line in range(token.start[0], token.end[0] + 1)
    }
    visit(module.body, 1, in_function=False)
    executable = {line: each for line, each in statements.items() if line in code}
    return Outline(executable, declarations & code, entries)


def _is_inert(node: ast.stmt, in_function: bool) -> bool:
    """A docstring, or an import at the top, which nothing may be put before."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.Import | ast.ImportFrom) and not in_function)


def _start_of(node: ast.stmt) -> Span:
    point = node.lineno, node.col_offset + 1
    return point, point


def _blocks_in(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for _, value in ast.iter_fields(node):
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
            yield value
        elif isinstance(value, list):
            clauses = (c for c in value if isinstance(c, ast.ExceptHandler | ast.match_case))
            yield from (clause.body for clause in clauses)
