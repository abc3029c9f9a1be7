import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import org.junit.Test;

public class AppTest {
    @Test
    public void theDefaultClientGetsThrough() throws Exception {
        assertEquals("hello", App.fetchGreeting());
    }

    @Test
    public void theHeapIsSizedByTheMachine() throws Exception {
        var total = Files.readAllLines(Path.of("/proc/meminfo")).get(0).replaceAll("\\D", "");
        var heap = Runtime.getRuntime().maxMemory();
        assertTrue(heap > 1 << 27 && heap < Long.parseLong(total) << 10);
    }

    @Test
    public void interfacesAreListed() throws Exception {
        assertTrue(NetworkInterface.getByInetAddress(InetAddress.getByName("127.0.0.1")).isUp());
    }

    @Test
    public void aNewFileIsNoticed() throws Exception {
        var folder = Path.of(".");
        var watcher = folder.getFileSystem().newWatchService();
        folder.register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
        Files.createFile(Path.of("noticed"));
        assertEquals(Path.of("noticed"), watcher.take().pollEvents().get(0).context());
    }
}
