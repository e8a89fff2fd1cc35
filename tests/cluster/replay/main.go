// Prints a log at a steady rate, one write for each line, as a busy server does.
package main

import (
	"bytes"
	"flag"
	"log"
	"math/rand"
	"os"
	"time"
)

func main() {
	rate := flag.Float64("rate", 1, "lines per second")
	forever := flag.Bool("forever", false, "start at a random line, and go round")
	flag.Parse()
	text, err := os.ReadFile(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	lines := bytes.SplitAfter(text, []byte("\n"))
	first := 0
	if *forever {
		first = rand.Intn(len(lines))
	}
	start := time.Now()
	for n := 0; *forever || n < len(lines); n++ {
		time.Sleep(time.Until(start.Add(time.Duration(float64(n) / *rate * float64(time.Second)))))
		os.Stdout.Write(lines[(first+n)%len(lines)])
	}
}
