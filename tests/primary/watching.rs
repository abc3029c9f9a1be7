//! inotify, as the shim gives it to the agent.

use crate::support::{eventually, finish};
use crate::{launch, passes, world};

pub const INOTIFY: &str = include_str!("inotify.py");

#[test]
fn changes_to_the_agents_own_files_are_reported_in_order() {
    let script = "
os.mkdir('sub'), os.chdir('sub')
for folder in ['.', '../sub', '/tmp', os.environ['HOME']]:
    number, old, new = watch(folder, CREATE | MODIFY | MOVED_FROM | MOVED_TO | DELETE), folder + '/old', folder + '/new'
    with open(old, 'x') as file: file.write('text')
    os.rename(old, new), os.unlink(new)
    assert libc.inotify_rm_watch(instance, number) == 0
    events = [event() for _ in range(6)]
    assert [(it.kind, it.name) for it in events] == [
        (CREATE, 'old'), (MODIFY, 'old'), (MOVED_FROM, 'old'), (MOVED_TO, 'new'), (DELETE, 'new'), (IGNORED, '')]
    assert {it.watch for it in events} == {number} and events[2].cookie == events[3].cookie != 0

# Far more than a socket holds, while nothing is read.
watch('.', CREATE)
for name in range(3000): open(str(name), 'x').close()
assert [event().name for _ in range(3000)] == list(map(str, range(3000)))

# More than a user may have at once, so each must end when it is closed.
for _ in range(1100): os.close(libc.inotify_init())
assert libc.inotify_add_watch(0, b'.', CREATE) == libc.inotify_add_watch(instance, None, CREATE) == -1";
    passes(&world(""), &[], &format!("{INOTIFY}\n{script}"));
}

#[test]
fn a_watch_shows_no_file_of_the_host_no_read_and_no_count_of_renames() {
    let world = world("");
    let (shared, hidden) = (world.write("shared/file", ""), world.write("hidden/file", ""));
    let own = world.write("work/own/file", "");
    let script = format!(
        "{INOTIFY}
import time
os.symlink({hidden:?}, 'link')
for path in [{hidden:?}, 'link', '../hidden', '/../..' + {hidden:?}, f'/proc/{{os.getpid()}}/root/..' + {hidden:?}]:
    assert fails(lambda: watch(path, EVERYTHING)), path
for path in ['/dev/null', '/dev/zero', '/dev/urandom', '/usr/bin', '/proc', '../shared', {shared:?}, 'own']:
    watch(path, EVERYTHING)
open('ready', 'x')
while not os.path.exists('go'): time.sleep(0.01)
open('/dev/null', 'w').write('x')

os.rename('own/file', 'own/0')
first = event()
assert (first.kind, first.name) == (MOVED_FROM, 'file'), first
for name in range(20): os.rename(f'own/{{name}}', f'own/{{name + 1}}')
cookies = [event().cookie for _ in range(41)][::2]
assert len(set(cookies)) == 21 and cookies != sorted(cookies)"
    );
    let mut agent = launch(&world, &["--expose", "../shared"], &script);
    eventually("it watches", || {
        (world.path("work/ready").exists() || agent.try_wait().unwrap().is_some()).then_some(())
    });
    std::fs::write(shared, "changed").unwrap();
    std::fs::read(own).unwrap();
    std::fs::write("/dev/null", "x").unwrap();
    world.write("work/go", "");
    finish(agent).succeeds();
}
