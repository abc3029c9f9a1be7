package main

import (
	"io"
	"net"
	"net/http"
	"testing"

	"example.test/greeting"
)

func TestTheDefaultClientGetsThrough(t *testing.T) {
	response, err := http.Get("https://registry.example.test/hello")
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(response.Body); string(body) != greeting.Text {
		t.Fatal(string(body))
	}
}

func TestAddressesAreListed(t *testing.T) {
	if addresses, err := net.InterfaceAddrs(); len(addresses) == 0 {
		t.Fatal(err)
	}
}
