package main

import "example.test/greeting"

func main() {
	println(greeting.Text)
}
