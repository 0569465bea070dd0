//! What the names of elements say of their part in a document.

use quick_xml::name::QName;

use crate::base::words::{is_among, words_of};

/// Namespaces and the hints for a schema are no data.
pub fn is_data(attribute: QName) -> bool {
    !matches!(attribute.as_ref().split(':').next(), Some("xmlns" | "xsi"))
        && attribute.local_name().as_ref() != "nil"
        && attribute.as_ref() != "xml:space"
}

fn ends_in(name: &str, known: &str) -> bool {
    words_of(name).last().is_some_and(|word| is_among(word, known))
}

/// On a day with one order, only the name `orders` shows that `order` could repeat.
pub fn is_plural_of(parent: &str, child: &str) -> bool {
    let (parent, child) = (parent.to_lowercase(), child.to_lowercase());
    let plurals = [format!("{child}s"), format!("{child}es"), format!("{}ies", child.trim_end_matches('y'))];
    plurals.contains(&parent)
        || [format!("{child}list"), format!("{child}_list"), format!("arrayof{child}")].contains(&parent)
}

pub fn is_plural(name: &str) -> bool {
    let name = name.to_lowercase();
    name.ends_with('s') && !["ss", "us", "is"].iter().any(|end| name.ends_with(end))
        || name.ends_with("list")
        || name.starts_with("arrayof")
}

/// It names a row of data, in full or as the standards of banks and statistics shorten it.
pub fn is_row(name: &str) -> bool {
    ends_in(name, "row record rec entry ntry obs observation transaction tx txn")
        || ["trn", "txinf"].iter().any(|end| name.to_lowercase().ends_with(end))
}

/// It names a part of one document, as the lines of an order are.
pub fn is_detail(name: &str) -> bool {
    ends_in(name, "line item position pos detail part")
}

/// It holds some of the rows, and says what those share.
pub fn is_group(name: &str) -> bool {
    ends_in(name, "series stmt statement rpt ntfctn batch group table dataset database section page channel sheet data")
        || name.eq_ignore_ascii_case("pmtinf")
}

/// It only holds the data, and is no record itself.
pub fn is_container(name: &str) -> bool {
    let known = "root export extract dump report response result resultset rowset feed file document envelope body \
                 message payload output content catalog catalogue collection set";
    ends_in(name, known) || is_group(name) || is_plural(name)
}

/// It describes the data or the request, or sums the data up.
pub fn is_beside_data(name: &str) -> bool {
    let known = "param parameter field column col property option setting filter criteria header hdr head footer \
                 trailer meta metadata schema structure definition link style summary summry total bal balance \
                 signature warning error paging pagination";
    words_of(name).last().is_some_and(|word| is_among(word, known) || is_among(word.trim_end_matches('s'), known))
        || name.eq_ignore_ascii_case("properties")
}

pub fn is_id(name: &str) -> bool {
    ends_in(name, "id uuid guid no nr num number ref reference code key")
}

/// It says nothing of its value, so an attribute has to.
pub fn is_any_field(name: &str) -> bool {
    let known = "field column col cell property prop attribute attr value param parameter data simpledata str int long \
                 float double bool";
    is_among(name, known)
}

/// It only styles a part of a sentence.
pub fn is_inline(name: &str) -> bool {
    let known = "b i u em strong bold italic emph emphasis underline small big span font code tt br p";
    is_among(name, known)
}
