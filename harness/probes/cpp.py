"""The outline of a C++ file, as written: a branch that the compiler drops is in it too."""

from collections.abc import Iterator

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from harness.probes.outline import Outline, Span, Statement, nearest_first

_BLOCK = "compound_statement"
_LABELLED = ("case_statement", "labeled_statement")
_CLAUSES = ("else_clause", "catch_clause", "function_definition")
_INERT = ("comment", "preproc_include", "using_declaration", "access_specifier")
_PUNCTUATION = {"{", "}", ";", ":", "\n", "namespace", "namespace_identifier"}


def outline(source: bytes) -> Outline:
    statements: dict[int, Statement] = {}
    declarations: set[int] = set()
    tree = Parser(Language(tree_sitter_cpp.language())).parse(source)
    for token in _tokens(tree.root_node):
        owner = _owner_of(token)
        for line in _lines_of(token):
            if owner is None:
                declarations.add(line)
            elif line not in statements:
                statements[line] = _statement(owner)
    return Outline(statements, declarations - statements.keys())


def _tokens(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _INERT or node.type in _PUNCTUATION:
            continue
        if node.children:
            pending += reversed(node.children)
        elif node.end_byte > node.start_byte and node is not root:
            yield node


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _owner_of(token: Node) -> Node | None:
    """The innermost statement, or the function or clause whose head it is in."""
    for node in _ancestors(token):
        if node.type.startswith("preproc_") and token.parent == node:
            return None
        if node.type in _CLAUSES or _is_statement(node):
            has_body = node.type != "function_definition" or node.child_by_field_name("body")
            return node if has_body else None
    return None


def _is_statement(node: Node) -> bool:
    kinds = ("_statement", "declaration", "for_range_loop", "type_definition")
    if node.type == _BLOCK or not node.type.endswith(kinds) or "parameter" in node.type:
        return False
    return any(each.type == _BLOCK for each in _ancestors(node))


def _statement(node: Node) -> Statement:
    parent = node.parent
    in_sequence = parent is not None and parent.type in (_BLOCK, *_LABELLED)
    siblings = [*filter(_is_statement, parent.named_children)] if parent and in_sequence else []
    later = [each for each in siblings if each.start_byte > node.start_byte]
    witnesses = [node]
    if node.type in _LABELLED and not any(map(_is_statement, node.named_children)):
        witnesses += [each for each in later if any(map(_is_statement, each.named_children))][:1]
    elif node.type not in _LABELLED and later and later[0].type not in _LABELLED:
        # `if (kLittleEndian)` has no instruction, but has been passed once what follows runs.
        witnesses.append(later[0])
    starts = [_lines_of(each).start for each in siblings]
    own = _lines_of(node) if node.type != "function_definition" else range(0)
    return Statement([*map(_span_of, witnesses)], nearest_first(own, starts))


def _span_of(node: Node) -> Span:
    (first, start), (last, end) = node.start_point, node.end_point
    return (first + 1, start + 1), (last + 1, end)


def _lines_of(node: Node) -> range:
    (first, _), (last, end) = _span_of(node)
    return range(first, last + bool(end))
