// Prints how each argument compares with the next, by Go's own order of versions.
package main

import (
	"fmt"
	"os"

	"order/semver"
)

func main() {
	for i := 2; i < len(os.Args); i++ {
		fmt.Println(semver.Compare(os.Args[i-1], os.Args[i]))
	}
}
