from urllib.request import urlopen


def fetch_greeting() -> bytes:
    with urlopen("https://registry.example.test/hello") as response:
        return bytes(response.read())
