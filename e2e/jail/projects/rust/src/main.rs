fn main() {
    println!("{}", greeting::TEXT);
}

#[test]
fn the_dependency_is_linked() {
    assert_eq!(greeting::TEXT, "hello");
}
