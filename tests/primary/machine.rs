//! What the agent is told about the machine.

use crate::support::{eventually, finish, host};
use crate::{launch, passes, world};

#[test]
fn processors_and_memory_are_described_in_the_same_way_everywhere() {
    let script = "
import ctypes, pwd, time
lines = lambda path: [line.split() for line in open(path)]
count = os.cpu_count()
assert count == sum(line[:1] == ['processor'] for line in lines('/proc/cpuinfo'))
assert count + 1 == sum(line[0].startswith('cpu') for line in lines('/proc/stat'))
assert count >= len(os.sched_getaffinity(0)) and open('/sys/devices/system/cpu/online').read()[0] == '0'
memory = {line[0]: int(line[1]) << 10 for line in lines('/proc/meminfo')}
for name in ['SC_PHYS_PAGES', 'SC_AVPHYS_PAGES']:
    assert os.sysconf(name) * os.sysconf('SC_PAGESIZE') == memory['MemTotal:'] == memory['MemAvailable:']
booted, = [int(line[1]) for line in lines('/proc/stat') if line[0] == 'btime']
assert abs(time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - booted) < 5
assert os.getloadavg() == (0, 0, 0) and ctypes.CDLL(None).sysinfo(None) == -1
assert pwd.getpwuid(os.getuid()).pw_dir == os.environ['HOME']
print(memory['MemTotal:'])";
    let total = nix::sys::sysinfo::sysinfo().unwrap().ram_total();
    passes(&world(""), &[], script).is(0, &total.to_string());
}

#[test]
fn nothing_of_the_kernels_own_is_left_in_proc_and_an_enclave_moves_no_figure() {
    let script = r#"
import ctypes, threading, time
def look():
    figures = ctypes.create_string_buffer(112)
    assert ctypes.CDLL(None).sysinfo(figures) == 0
    seen = {'sysinfo': figures.raw}
    for top in ['/proc', '/sys']:
        for folder, folders, files in os.walk(top):
            if folder == '/proc':
                folders[:] = [name for name in folders if not name.isdigit()]
            for path in [os.path.join(folder, name) for name in folders + files]:
                if not os.path.islink(path):
                    assert os.stat(path).st_dev != os.stat('/proc').st_dev, path
                    seen[path] = os.path.isfile(path) and open(path).read()
    return seen
before = look()
assert before['/proc/stat'] and before['/proc/interrupts'] == '' and fails(lambda: open('/proc/stat', 'w'))
busy = '''
import os
held = b'x' * (50 << 20)
for _ in range(20):
    os.fork() and os.wait() or os._exit(0)
os.execvp('sleep', ['sleep', '600'])'''
arguments = dict(privateRepo='acme/billing', schema={'type': 'boolean'}, script=busy)
threading.Thread(target=call, args=['enclave_run_script'], kwargs=arguments, daemon=True).start()
while not os.path.exists('go'): time.sleep(0.01)
assert look() == before
"#;
    let world = world("");
    let mut agent = launch(&world, &[], script);
    let is_sleeping = |pid: u32| host::status(pid, "Name") == "sleep";
    eventually("the enclave has done its work", || {
        let has_failed = agent.try_wait().unwrap().is_some();
        (has_failed || world.enclave_processes().into_iter().any(is_sleeping)).then_some(())
    });
    world.write("work/go", "");
    finish(agent).succeeds();
}
