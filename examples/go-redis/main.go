// Usage: go run . HOST PORT [cluster]
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	address := net.JoinHostPort(os.Args[1], os.Args[2])
	var client redis.UniversalClient
	if len(os.Args) > 3 && os.Args[3] == "cluster" {
		client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}})
	} else {
		client = redis.NewClient(&redis.Options{Addr: address})
	}
	defer client.Close()

	if err := run(context.Background(), client); err != nil {
		log.Fatal(err)
	}
}

func next(ctx context.Context, client redis.UniversalClient, args ...any) *redis.Cmd {
	for attempt := 1; ; attempt++ {
		reply := client.Do(ctx, append([]any{"SEQNO.NEXT"}, args...)...)
		// go-redis soon stops waiting for a moving slot.
		if !redis.HasErrorPrefix(reply.Err(), "TRYAGAIN") || attempt == 100 {
			return reply
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func run(ctx context.Context, client redis.UniversalClient) error {
	number, err := next(ctx, client, "ORD%Y%m%d", 6, 86400).Text()
	if err != nil {
		return err
	}
	fmt.Println("number", number)

	batch, err := next(ctx, client, "ORD%Y%m%d", 6, 86400, "COUNT", 3).StringSlice()
	if err != nil {
		return err
	}
	fmt.Println("batch", strings.Join(batch, " "))

	// A retry with the same token gets the same number.
	for _, attempt := range []string{"once", "retry"} {
		number, err := next(ctx, client, "ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600).Text()
		if err != nil {
			return err
		}
		fmt.Println(attempt, number)
	}

	// One digit has no room for ten tickets.
	err = next(ctx, client, "DESK%Y%m%d", 1, 86400, "COUNT", 10).Err()
	if redis.HasErrorPrefix(err, "SEQFULL") {
		fmt.Println("refused", err)
		return nil
	}
	return err
}
