import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

class App {
    static String fetchGreeting() throws Exception {
        var request = HttpRequest.newBuilder(URI.create("https://registry.example.test/hello")).build();
        return HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body();
    }
}
