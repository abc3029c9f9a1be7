//! The agent's own servers, and the interfaces that they list.

use crate::{passes, world};

#[test]
fn a_server_is_reached_at_each_address_that_it_could_print() {
    let script = "
import array, fcntl, http.server, socket, struct, threading, urllib.request
assert socket.if_nameindex() == [(1, 'lo'), (2, 'eth0')]
SIOCGIFCONF, SIOCGIFADDR, probe, buffer = 0x8912, 0x8915, socket.socket(), array.array('B', bytes(400))
length, _ = struct.unpack('iP', fcntl.ioctl(probe, SIOCGIFCONF, struct.pack('iP', 400, buffer.buffer_info()[0])))
entries = [bytes(buffer[at:at + 40]) for at in range(0, length, 40)]
listed = [socket.inet_ntoa(entry[20:24]) for entry in entries]
assert listed == ['127.0.0.1', '10.254.0.2']
assert [fcntl.ioctl(probe, SIOCGIFADDR, entry[:16] + bytes(24)) for entry in entries] == entries

open('page', 'w').write('mine')
server = http.server.HTTPServer(('', 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in [*listed, 'localhost', 'app.localhost', '0.0.0.0', socket.gethostname()]:
    assert urllib.request.urlopen(f'http://{host}:{server.server_port}/page').read() == b'mine', host";
    passes(&world(""), &[], script);
}

#[test]
fn netlink_tells_of_the_containers_own_links_and_changes_nothing() {
    let script = "
import errno, socket, struct
ERROR, NEWLINK, DELLINK, GETLINK, NEWNEIGHTBL, GETNEIGHTBL, ONE, ALL = 2, 16, 17, 18, 64, 66, 0x5, 0x301
def ask(kind, flags, body):
    link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    SO_DETACH_FILTER, SO_LOCK_FILTER = 27, 44
    assert fails(lambda: link.setsockopt(socket.SOL_SOCKET, SO_LOCK_FILTER, 0))
    assert fails(lambda: link.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0))
    link.send(struct.pack('IHHII', 16 + len(body), kind, flags, 1, 0) + body)
    packets = []
    while not fails(lambda: packets.append(link.recv(1 << 16))): pass
    return b''.join(packets)
kind = lambda reply: struct.unpack_from('H', reply, 4)[0]
links = ask(GETLINK, ALL, bytes(16))
assert kind(links) == NEWLINK and b'eth0' in links
assert b'arp_cache' not in ask(GETNEIGHTBL, ALL, bytes(4)), 'this table counts for the whole host'
refusal = ask(DELLINK, ONE, struct.pack('BHiII', 0, 0, 2, 0, 0))
assert kind(refusal) == ERROR and struct.unpack_from('i', refusal, 16) == (-errno.EPERM,)
for protocol in range(1, 32):
    assert fails(lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol))";
    passes(&world(""), &[], script);
}
