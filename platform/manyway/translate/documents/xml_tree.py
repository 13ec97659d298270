"""XML that users bring: no entities, no DTD, no network."""

from typing import TypeAlias

from lxml import etree

from manyway.errors import UserError

Element: TypeAlias = etree._Element

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def parse_xml(data: bytes, encoding: str | None = None) -> Element:
    """The root. libxml2 refuses nesting beyond 256 levels, and a single text of over 10 MB."""
    try:
        parser = etree.XMLParser(
            resolve_entities=False, load_dtd=False, no_network=True, strip_cdata=False, encoding=encoding
        )
        root = etree.fromstring(data, parser)
    except (etree.XMLSyntaxError, LookupError) as error:
        raise UserError(f"not well-formed XML: {' '.join(str(error.args[0]).split())}") from None
    if errors := parser.error_log.filter_from_errors():
        raise UserError(f"line {errors[0].line}: not well-formed XML: {errors[0].type_name}")
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and (dtd.entities() or next(root.iter(etree.Entity), None) is not None):
        raise UserError("uses XML entities, which are never expanded; write their text in place")
    return root


def write_xml(root: Element) -> bytes:
    tree = root.getroottree()
    standalone = tree.docinfo.standalone or None
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=standalone) + b"\n"


def local_name(node: Element) -> str:
    """Empty for a comment or a processing instruction."""
    return node.tag.rpartition("}")[2] if isinstance(node.tag, str) else ""
