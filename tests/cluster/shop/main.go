// A server that works for a few seconds, and then, with the argument "buggy", really panics.
package main

import (
	"fmt"
	"os"
	"time"
)

type Cart struct{ items map[string]int }

func (cart *Cart) Add(item string) {
	cart.items[item]++
}

func main() {
	cart := &Cart{}
	if os.Args[1] != "buggy" {
		cart.items = map[string]int{}
	}
	for {
		fmt.Println(`level=info msg="serving"`)
		time.Sleep(4 * time.Second)
		cart.Add("tea")
	}
}
