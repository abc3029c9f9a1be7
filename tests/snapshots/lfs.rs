//! LFS content in a clone on this machine, which needs no git-lfs. `e2e/lfs` has a server.

use std::fs;

use sha2::{Digest, Sha256};

use crate::{add, set_keys, stage, staged, world};

#[test]
fn a_pointer_is_replaced_by_its_content_or_staging_fails() {
    let (world, repo) = world("lfs: true");
    let hash = hex::encode(Sha256::digest("weights"));
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 7\n");
    add(&repo, "models/.gitattributes", "*.bin filter=lfs\n");
    add(&repo, "models/private.bin", &pointer);
    add(&repo, "models/small.bin", "committed as it is");
    add(&repo, "fixture.txt", &pointer);
    assert!(!stage(&world).says("run `git lfs fetch`").stderr.contains("private.bin"));

    let content = format!("{}/.git/lfs/objects/{hash:.2}/{}/{hash}", repo.display(), &hash[2..4]);
    world.write(&content, "wrights");
    assert_eq!(stage(&world).says("is damaged").code, 2);

    world.write(&content, "weights");
    let read = |file: &str| fs::read_to_string(staged(&world).join(file)).unwrap();
    assert_eq!(read("models/private.bin"), "weights");
    assert_eq!(read("models/small.bin"), "committed as it is");
    assert_eq!(read("fixture.txt"), pointer);
    set_keys(&world, "");
    assert_eq!(read("models/private.bin"), pointer);
}
