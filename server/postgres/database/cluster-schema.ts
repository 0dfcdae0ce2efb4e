import type { Migrations } from './types.ts'

/** What clients and models wrote is JSON as text, which comes back exactly. */
const steps = [
  `create table taploop.served (
    instance text primary key,
    tenant text not null,
    id text not null,
    setup text not null,
    -- False until a worker has opened it once.
    made boolean not null default false,
    created timestamptz not null default now(),
    used timestamptz not null default now(),
    -- When a front last reminded Temporal of a request that nobody had taken.
    woken timestamptz,
    -- Each new owner raises the epoch, and every write of an owner names it.
    epoch integer not null default 0,
    -- When Temporal scheduled that owner, in epoch milliseconds.
    scheduled bigint not null default 0,
    owned boolean not null default false,
    version bigint not null default 0,
    last_request integer not null default 0,
    -- The last request that an owner has seen.
    taken integer not null default 0,
    last_event bigint not null default 0,
    event_bytes bigint not null default 0,
    -- These three are as of last_event.
    entries integer not null default 0,
    busy boolean not null default false,
    progress text,
    unique (tenant, id)
  ) with (fillfactor = 70);
  create index on taploop.served (instance) where last_request > taken;

  create table taploop.requests (
    instance text not null references taploop.served on delete cascade,
    position integer not null,
    -- A hash of the client's request id. Null once that id may be used again.
    key text,
    ask text,
    answer text,
    -- Null until it is answered, and for the answer of a send, which is kept.
    expires timestamptz,
    primary key (instance, position),
    unique (instance, key)
  );
  create index on taploop.requests (expires) where expires is not null;

  create table taploop.events (
    instance text not null references taploop.served on delete cascade,
    first_event bigint not null,
    last_event bigint not null,
    -- The size of all of the session's events before these.
    start_byte bigint not null,
    events text not null,
    primary key (instance, last_event)
  );

  -- By session, so that no two owners wait for one row. It outlasts the session.
  create table taploop.usage (
    tenant text not null,
    day text not null,
    instance text not null,
    version bigint not null,
    requests integer not null,
    unpriced integer not null,
    input_tokens float8 not null,
    cache_read_tokens float8 not null,
    cache_write_tokens float8 not null,
    output_tokens float8 not null,
    cost float8 not null,
    primary key (tenant, day, instance)
  );`,

  // From here on, a row of usage has a worker in place of a session.
  `alter table taploop.usage
    add estimated integer not null default 0,
    add estimated_cost float8 not null default 0;

  -- The most that each running request can cost, for tenants with a limit on spending.
  create table taploop.reserved (
    id text primary key,
    tenant text not null,
    cost float8 not null,
    expires timestamptz not null
  );
  create index on taploop.reserved (tenant);`,

  // For the operator's pages. Null in a row that an earlier version wrote.
  'alter table taploop.served add column activity text',
]

/** The tables of a cluster. A copy makes them too, for the usage that it brings. */
export const clusterSchema: Migrations = { name: 'cluster', steps }
