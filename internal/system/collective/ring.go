package collective

func (b *builder) ring(o Operation, in, out Region) {
	switch o {
	case AllReduce:
		b.reduceAround(in, out.piece(b.rank, b.ranks))
		b.gatherAround(out)
	case ReduceScatter:
		b.reduceAround(in, out)
	case Reduce:
		b.reduceAround(in, out.piece(b.rank, b.ranks))
		b.gatherAtRoot(out)
	case AllGather:
		b.copy(in, out.piece(b.rank, b.ranks))
		b.gatherAround(out)
	case Broadcast:
		b.relay(in, out)
	case AllToAll:
		b.copy(in.piece(b.rank, b.ranks), out.piece(b.rank, b.ranks))
		for distance := 1; distance < b.ranks; distance++ {
			to, from := b.peer(distance), b.peer(-distance)
			b.exchange(in.piece(to, b.ranks), to, out.piece(from, b.ranks), from)
		}
	}
}

// reduceAround passes partial sums on, so that each piece has gone past every
// rank when it reaches the rank that owns it.
func (b *builder) reduceAround(in, own Region) {
	scratch := Region{Scratch, 0, in.Count}
	partial := in.piece(b.rank-1, b.ranks)
	for hop := 2; hop <= b.ranks; hop++ {
		received := scratch.piece(b.rank-hop, b.ranks)
		b.exchange(partial, b.peer(1), received, b.peer(-1))
		partial = received
		if hop == b.ranks {
			partial = own
		}
		if partial.Count > 0 {
			b.step(Step{Action: Add, In: received, Other: in.piece(b.rank-hop, b.ranks), Out: partial})
		}
	}
}

// gatherAround passes each rank's own piece on until all have it.
func (b *builder) gatherAround(out Region) {
	for hop := range b.ranks - 1 {
		b.exchange(out.piece(b.rank-hop, b.ranks), b.peer(1), out.piece(b.rank-hop-1, b.ranks), b.peer(-1))
	}
}

// gatherAtRoot sends each rank's own piece to rank 0.
func (b *builder) gatherAtRoot(out Region) {
	if b.rank > 0 {
		b.exchange(out.piece(b.rank, b.ranks), 0, Region{}, Nobody)
		return
	}
	for from := 1; from < b.ranks; from++ {
		b.exchange(Region{}, Nobody, out.piece(from, b.ranks), from)
	}
}

// relay sends rank 0's data down the ring in pieces, so that all links work at once.
func (b *builder) relay(in, out Region) {
	from := out
	if b.rank == 0 {
		b.copy(in, out)
		from = in
	}
	for i := range b.ranks + 1 {
		var send, receive Region
		if i > 0 && b.rank < b.ranks-1 {
			send = from.piece(i-1, b.ranks)
		}
		if i < b.ranks && b.rank > 0 {
			receive = out.piece(i, b.ranks)
		}
		b.exchange(send, b.peer(1), receive, b.peer(-1))
	}
}

// exchange leaves out empty halves, as the peer does.
func (b *builder) exchange(in Region, to int, out Region, from int) {
	if in.Count == 0 {
		to = Nobody
	}
	if out.Count == 0 {
		from = Nobody
	}
	if to != Nobody || from != Nobody {
		b.step(Step{Action: Exchange, In: in, To: to, Out: out, From: from})
	}
}
