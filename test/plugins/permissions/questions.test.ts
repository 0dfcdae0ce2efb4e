// What passes without a question once edits or a command are granted, and where each allowance ends.
import { spawnSync } from 'node:child_process'
import {
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { overrideLayer } from 'taploop/plugins'
import { describe, expect, test } from 'vitest'
import { sedOnlyPrints } from '../../../plugins/permissions/lib/shell/scripts.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { gated, git, lines, preset, project } from './gated.ts'

/** Checks that each line gets the verdict, and names all that do not. */
async function expectAll({ bash }, verdict, all) {
  const others = []
  for (const line of all) if ((await bash(line)) !== verdict) others.push(line)
  expect(others).toEqual([])
}

const subjectsOf = async ({ session }) =>
  (await session.call('grant.list')).map(each => each.subject)

function linked() {
  const cwd = project({
    'src/deep/b.ts': 'b\n',
    'keys/id_rsa': 'dummy',
    'links/a': '',
    'odd/a .env': '',
    'nested/.claude/settings.json': '{}',
    'loose/.npmrc': '//example.com/:_authToken=dummy',
  })
  symlinkSync(join(cwd, '../user'), join(cwd, 'links/away'))
  symlinkSync(join(cwd, '../outside.txt'), join(cwd, 'links/README.md'))
  git(cwd, 'init')
  return cwd
}

describe('commands that only change files', () => {
  const editing = lines`
    mkdir -p src/a/b docs && touch docs/a.md
    cp -r src lib && cp README.md lib/
    cp src/a.ts src/b.ts && sed -i 's/a/b/g' src/b.ts
    mv src/*.ts src/deep/ && mv README.md docs.md
    mkdir -p pkg && mv src/deep pkg/ && git status
    mv src/deep/* src/ && rmdir src/deep
    cd src && sed -i '' -e 's|a|b[]|' -e '/^[[:space:]]*$/d' *.ts
    sed -Ei.bak '1a import a; w b' src/*.ts
    sed -i '' '/unused,$/d' README.md
    for f in a.ts deep/b.ts; do cp src/$f "src/$f.old"; done
    for f in src/*.ts; do [ "$f" != b.ts ] && mv "$f" src/deep; done
    find src -name '*.ts' -exec sed -i 's/a/b/' {} +
    find src -name '*.ts' | xargs sed -i s/a/b/
    grep -rl a --include='*.ts' . | xargs sed -i s/a/b/g
    rg -l a src | xargs sed -i '' s/a/b/g
    chmod +x src/a.ts
    cat README.md | tee -a notes.md`

  test('pass where edits do, and ask where edits ask', async () => {
    const cwd = linked()
    await expectAll(await gated({ cwd, mode: 'accept-edits' }), 'allow', editing)
    await expectAll(await gated({ cwd }), 'ask', editing)
    const gate = await gated({ cwd, interactive: true })
    gate.answer('always')
    await gate.write('a')
    await expectAll(gate, 'allow', editing)
  })

  test.each([
    [
      'leave the workspace',
      lines`
        mkdir ../a
        mkdir -p ../a/../project/b
        touch ~/a
        cp README.md ..
        cp ../outside.txt a
        mv ../outside.txt a
        mv README.md ../user/
        cp -t .. README.md
        cd missing; touch ../a
        echo a | tee ../a`,
    ],
    [
      'use a link',
      lines`
        cp README.md outside-link
        cp README.md links
        touch links/away/a
        sed -i s/a/b/ outside-link
        cp outside-link a
        mv outside-link a && cat a
        mv links moved && cat moved/away/notes.txt
        cp -a links copy
        cp -s README.md a
        cp -l README.md a
        ln -s .. a`,
    ],
    [
      'touch a protected path',
      lines`
        mkdir -p .claude/commands
        cp README.md .git/hooks/pre-commit
        mv README.md .mcp.json
        mv src .taploop
        mv .git old
        cp -r nested/. .
        mv nested other
        sed -i s/a/b/ .git/config
        sed -i.json s/a/b/ .mcp
        cp README.md .venv/bin/ls
        chmod +x .claude/hook.sh
        chmod +x tools/pre-commit
        cp README.md .husky/pre-commit`,
    ],
    [
      'move, change or replace a secret',
      lines`
        cp .env a
        cp .e* src
        mv .env a
        mv keys a
        cp -r keys a
        cp loose/.npmrc a
        cp README.md .env
        sed -i s/a/b/ .env
        for f in .e*; do cp $f a; done`,
    ],
    [
      'have sed run code or open another file',
      lines`
        sed -i 's/a/b/e' README.md
        sed -i '1e ls' README.md
        sed -i 's/a/b/w ../a' README.md
        sed -i -e p -e 'w ../a' README.md
        sed -i '1r .env' README.md
        sed -i -f script README.md
        sed -i'../*' p README.md
        sed -i --follow-symlinks p README.md
        sed -i "$SCRIPT" README.md
        sed -i s* README.md`,
    ],
    [
      'change what the rest of the line means',
      lines`
        mv src/deep deep && cd src/deep; cat ../../README.md
        cd src/deep && mv ../deep ../../deep && cat ../../README.md
        cp README.md .ignore && rg KEY --glob '!keys'
        cd src && mkdir -p refs/heads && git status
        touch 'src/a .env' && for f in src/*; do cat $f; done
        touch ./-omarker && sort *.md
        mkdir a && echo > a/b && mv a c
        mv README.md a && mkdir README.md && cp nested/.claude/settings.json README.md
        cp src/a.ts tools/cat && cat README.md`,
    ],
    [
      'derive a name from a file that the line makes',
      lines`
        echo a > .mcp && sed -i.json p .m*
        touch .mcp; for f in .m*; do touch $f.json; done
        touch .mcp; for f in .m*; do echo a > $f.json; done
        touch .en; for f in .en*; do cat "$\{f}v"; done`,
    ],
    [
      'are given a list that may reach further',
      lines`
        find nested -name '*.json' -exec sed -i p {} +
        find .. -name '*.txt' | xargs sed -i p
        find links | xargs sed -i p
        find src -name '*.ts' | xargs sed -i
        find src -name '*.ts' -exec sed -i 's/a/b/e' {} +
        find src -name '*.ts' | xargs cp README.md
        grep -rl a nested | xargs sed -i p
        grep -rl a keys | xargs sed -i p
        grep -Rl a links | xargs sed -i p
        grep -l a outside-link | xargs sed -i p
        grep -rl a odd | xargs sed -i p
        grep -rh a src | xargs sed -i p
        rg -rl a src | xargs sed -i p
        rg -l --json a src | xargs sed -i p
        cat README.md | xargs sed -i p
        touch 'src/a .env' && grep -rl '' src | xargs sed -i p`,
    ],
    [
      'are not known, or not the system’s',
      lines`
        cp "$A" a
        cp README.md s*
        ./cp README.md a
        LD_PRELOAD=a cp README.md a
        sudo cp README.md a
        ls | xargs touch
        mv README.md a -f
        chmod u+s src/a.ts
        chmod 777 src/a.ts
        chmod +x -R src/a.ts
        rm README.md`,
    ],
  ])('ask if they %s', async (_, all) => {
    await expectAll(await gated({ cwd: linked(), mode: 'accept-edits' }), 'ask', all)
  })

  test('say which secrets they are given when they ask', async () => {
    const { attempt } = await gated({ cwd: linked(), mode: 'accept-edits' })
    const named = async command => {
      const { rulings } = (await attempt('Bash', { command })).decided
      return /It may read or change secrets: (.*)\.$/.exec(rulings[0].reason)?.[1]
    }
    expect(await named('cp .env x')).toBe('.env')
    expect(await named('cp -r keys loose x')).toBe('keys/id_rsa, loose/.npmrc')
    expect(await named('cd src && upload --file=../.e* || upload @../.env')).toBe('.env')
    expect(await named('tar cf x.tar ~/.ssh/id_rsa')).toMatch(/\.ssh\/id_rsa$/)
    expect(await named('upload README.md missing.key')).toBeUndefined()
  })

  test('follow the rules on paths and on commands', async () => {
    const rules = { deny: ['Edit(src/deep/**)', 'Read(links/a)'], ask: ['Bash(touch *)'] }
    const gate = await gated({ cwd: linked(), mode: 'accept-edits', ...rules })
    await expectAll(gate, 'deny', ['cp README.md src/deep/a', 'sed -i s/a/b/ src/deep/b.ts'])
    await expectAll(gate, 'ask', [
      'mv src lib',
      'cp links/a b',
      'touch a',
      'grep -rl a src | xargs sed -i p',
    ])
    await expectAll(gate, 'deny', ['find src -type f -exec sed -i p {} +'])
    const narrow = await gated({ allow: ['Edit(docs/**)'] })
    await expectAll(narrow, 'allow', ['mkdir -p docs/a', 'cp README.md docs/a.md'])
    await expectAll(narrow, 'ask', ['mv README.md docs/a.md', 'mkdir other'])
  })

  test('do not get past a deny rule where nothing else asks', async () => {
    const gate = await gated({ mode: 'bypass', deny: ['Read(.env)', 'Edit(src/a.ts)'] })
    const writing = lines`
      cp -t src/a.ts README.md
      rsync README.md src/a.ts
      rimraf src/a.ts
      find src/a.ts -delete
      goimports -w src/a.ts
      git -C src checkout -- a.ts`
    await expectAll(gate, 'deny', writing)
    await expectAll(gate, 'ask', [
      'find src -delete',
      'touch .en; for f in .en*; do cat "$f"v; done',
    ])
    await expectAll(gate, 'allow', ['rsync -n README.md src/a.ts', 'git rm --cached src/a.ts'])
  })

  test('ask if GNU sed would take the script for a file that is there', async () => {
    const cwd = project()
    symlinkSync(join(cwd, '.env'), join(cwd, 'p'))
    await expectAll(await gated({ cwd, mode: 'accept-edits' }), 'ask', ["sed -i '' p README.md"])
  })

  test('no script that passes has a command which real sed refuses in its sandbox', () => {
    const piece = fc.constantFrom(
      ...[
        's/a/b/',
        's|a|b|',
        's,a,b,',
        's/a/',
        's/[',
        '[[:alpha:]]',
        ']',
        '[',
        '/',
        '/a/',
        '1',
        'p',
      ],
      ...['a', 'a x', 'i\\\n', 'c', '\\', '\\\n', '\n', ';', '{', '}', ' ', 'w x', 'e', 'r x', 'g'],
    )
    const drawn = fc.sample(fc.array(piece, { minLength: 2, maxLength: 7 }), {
      seed: 1,
      numRuns: 20_000,
    })
    const scripts = [...new Set(drawn.map(each => each.join('')))]
    const passed = scripts.filter(each => /w x|r x|e/.test(each) && sedOnlyPrints(each))
    expect(passed.length).toBeGreaterThan(100)
    const loop = 'for s in "$@"; do sed --sandbox "$s" </dev/null 2>&1; printf "\\0"; done'
    const { stdout } = spawnSync('bash', ['-c', loop, 'bash', 'w x', ...passed], {
      cwd: tempFolder(),
    })
    const errors = String(stdout).split('\0')
    expect(['w x', ...passed].filter((_, at) => errors[at].includes('sandbox mode'))).toEqual([
      'w x',
    ])
  })
})

describe('removing files, and changes to git that lose nothing', () => {
  async function open(options = {}, files = {}) {
    const ignored = { '.gitignore': '*.db\n', 'data.db': 'rows', 'kept/data.db': 'rows' }
    const cwd = project({ ...ignored, 'src/b.ts': 'b\n', 'old/a.md': 'a', ...files })
    git(cwd, 'init')
    git(cwd, 'add', 'src', 'README.md')
    git(cwd, 'commit', '-m', 'First')
    const { permissions, ...more } = options
    return preset({ permissions: { mode: 'accept-edits', ...permissions }, ...more }, { cwd })
  }

  test('pass with edits granted, and a rewind brings the files back', async () => {
    const gate = await open()
    const passing = lines`
      rm -rf old missing && ls
      sed -i.bak s/a/b/ README.md && rm README.md.bak
      git checkout -b topic/one && git mv src/a.ts src/c.ts
      git switch -c two && git branch three && git rm -q src/b.ts
      for f in src/*.ts; do rm "$f"; done`
    await expectAll(gate, 'allow', passing)
    const paths = ['old/a.md', 'src/a.ts', 'src/b.ts'].map(path => join(gate.cwd, path))
    expect(paths.filter(existsSync)).toEqual([])
    // On a loaded machine, git takes long enough for its changes to be conflicts.
    await gate.session.send('/rewind 1 files --force')
    expect(paths.filter(existsSync)).toEqual(paths)
  })

  test('ask about what no checkpoint has, and what is more than an edit', async () => {
    const gate = await open({ permissions: { allow: ['Bash(mv *)'], deny: ['Edit(old/a.md)'] } })
    const asking = lines`
      rm data.db
      rm *.db
      rm -r kept
      rm .env
      rm outside-link
      rm -rf .git
      rm -rf .
      rm -r old
      rm ../outside.txt
      rm "$A"
      mv data.db a && rm a
      mv data.db a -f && rm a
      rm src/a.ts && git reset --hard
      git rm 'src/*'
      git rm -f src/a.ts
      git mv -f src/a.ts data.db
      git mv src/a.ts .mcp.json
      git mv .env a
      git -C .. mv outside.txt a
      git checkout -b a HEAD~1
      git checkout -B a
      git checkout a
      git branch -D a
      cp README.md post-checkout && git checkout -b a`
    await expectAll(gate, 'ask', asking)
    await expectAll(gate, 'deny', ['rm old/a.md', 'git mv old/a.md a'])
  })

  test('ask without the edit grant, checkpoints or room in them, and if a hook would run', async () => {
    const all = ['rm README.md', 'git mv README.md a', 'git checkout -b a']
    await expectAll(await open({ permissions: { mode: 'default' } }), 'ask', all)
    await expectAll(await open({ checkpoints: false }), 'ask', ['rm README.md'])
    const large = { a: 'a'.repeat(40_000), b: 'b'.repeat(40_000) }
    const tight = await open({ checkpoints: { maxSessionBytes: 100_000 } }, large)
    expect([await tight.bash('rm a; rm b'), await tight.bash('rm a')]).toEqual(['ask', 'allow'])
    const hooked = await open({}, { '.husky/post-checkout': '' })
    git(hooked.cwd, 'config', 'core.hooksPath', '.husky')
    await expectAll(hooked, 'ask', ['git checkout -b a', 'cd src && git switch -c a'])
  })
})

describe('a line that only reads', () => {
  test('may show a variable that holds no secret, and loop over files', async () => {
    const reading = lines`
      echo "$VIRTUAL_ENV" $GOPATH "[$\{NODE_ENV:-not set}]" "exit $?"
      printenv JAVA_HOME; printf '%s\n' "$CONDA_PREFIX"
      [ -n "$VIRTUAL_ENV" ] && echo active
      for f in src/*.ts; do echo "== $f"; head -5 $f; basename "$f"; done
      for d in src src/deep; do ls $d/*.ts; wc -l < "$d/a.ts"; done
      for d in s*; do [ -d "$d" ] || continue; cat "$\{d}/a.ts"; done
      for a in src; do for b in a b; do cat $a/$b.ts; done; done
      for word in foo bar; do printf '%s: ' $word; grep -c "$word" README.md; done
      bash -n README.md`
    await expectAll(await gated({ cwd: linked() }), 'allow', reading)
  })

  test('asks about any other variable, and about a loop that reaches further', async () => {
    const reaching = lines`
      echo "$API_KEY"
      echo $VIRTUAL_ENV_TOKEN
      echo "$DATABASE_URL $HOME"
      echo "$\{VIRTUAL_ENV:-$TOKEN}"
      echo $\{#TOKEN} $\{!CI}
      echo $HOME/.ssh/*
      printenv
      printenv CI TOKEN
      printf "$CI" a
      [ "$TOKEN" = a ]
      [ $CI = a ]
      cat "$VIRTUAL_ENV/a"
      for f in env; do cat .$f; done
      for f in .e; do cat "$f"*; done
      for f in src; do cat "$f/../.env"; done
      for f in 'a .env'; do cat $f; done
      for f in '.e?'*; do cat $f; done
      for f in odd/*; do cat $f; done
      for f in links/*; do cat "$f/notes.txt"; done
      for f in ../*; do echo "a $f"; done
      for f in ~/notes.txt; do cat "$f"; done
      for f in .env; do cat < $f; done
      for f in s*; do sed "s|a|$f|" README.md; done
      for f in a; do read f; cat $f; done
      for f in a; do printf -v f .env; cat $f; done
      for f in a; do cat $\{f:-b}$\{f%a}; done
      bash -n .env
      bash -n +n README.md`
    await expectAll(await gated({ cwd: linked() }), 'ask', reaching)
  })
})

describe('always', () => {
  async function after(granted, options = {}) {
    const files = { 'test/a': '', 'node_modules/a/package.json': '{}' }
    const gate = await gated({ cwd: project(files), interactive: true, ...options })
    const stop = gate.answer('always')
    for (const line of granted) await gate.bash(line)
    stop()
    gate.answer('once')
    return gate
  }

  test('grants a common prefix without a model, and any other command as it is', async () => {
    const prefixes = lines`
      git commit
      npm run build
      npx vitest
      uv run ruff check
      .venv/bin/python -m mypy
      go test
      go run ./cmd/a
      cargo run
      cargo nextest run
      ./target/release/app
      PYTHONPATH=src pytest
      python manage.py test
      python scripts/check.py`
    const exact = lines`
      npm install a
      git push origin
      npm run deploy
      npx other a
      make test
      bash deploy.sh staging
      ./bin/python a
      python manage.py flush`
    const gate = await after([...prefixes.map(prefix => `${prefix} a`), ...exact])
    expect(await subjectsOf(gate)).toEqual([
      ...prefixes.map(prefix => `${prefix} (with any arguments)`),
      ...exact,
    ])
  })

  test('offers a mild subcommand at once if it reports or builds', async () => {
    const prefixes = lines`
      bd show
      bd db diff
      sqlc generate
      mix ash.codegen
      docker compose logs
      uv run app list`
    const exact = lines`
      other close a
      bd close a
      gem yank a
      bd reset a
      bd dep add a
      bd run a
      pass show a
      gh auth status
      mongosh test
      docker build a
      docker compose down a
      bin/rake test a
      uv pip install a
      uv pip install b
      mix ecto.drop a
      mix ecto.drop b
      mix do a`
    const gate = await after([...prefixes.map(prefix => `${prefix} a`), ...exact])
    expect(await subjectsOf(gate)).toEqual([
      ...prefixes.map(prefix => `${prefix} (with any arguments)`),
      ...exact,
    ])
  })

  test('covers input only if it says so, and only for a known job', async () => {
    const fed = ['echo b | python a.py -v', 'python a.py < README.md', "python a.py <<'E'\nb\nE"]
    await expectAll(await after(['python a.py']), 'ask', fed)
    const gate = await after(['cat README.md | python a.py', 'echo a | db show', 'echo a | python'])
    expect(await subjectsOf(gate)).toEqual(['python a.py (with any arguments and input)'])
    await expectAll(gate, 'allow', [...fed, 'python a.py'])
    const further = lines`
      cat .env | python a.py
      python a.py < ../outside.txt
      other | python a.py
      ls | xargs python a.py
      echo a | python a.py ../a
      echo a | PYTHONPATH=a python a.py
      cd test && echo a | python a.py`
    await expectAll(gate, 'ask', further)
  })

  test('holds in a loop that enters each folder in a subshell', async () => {
    const gate = await after(['npm test', 'python a.py'], { deny: ['Read(src/a.ts)'] })
    const passing = lines`
      for d in src test; do (cd $d && npm test > /dev/null); done
      for d in test; do for f in a; do (cd "./$d" && cat $f); done; done`
    await expectAll(gate, 'allow', passing)
    await expectAll(gate, 'deny', ['for d in test src; do (cd $d && cat < a.ts); done'])
    const further = lines`
      for d in src ..; do (cd $d && npm test); done
      for d in node_modules/a; do (cd $d && npm test); done
      for d in test; do (cd $d && python a.py); done
      for d in src test; do cd $d && npm test; done
      for d in - -P ''; do (cd "$d" && npm test); done
      for d in ~; do (cd $d && npm test); done
      for f in .e*; do (cd test && cat ../$f); done
      for i in 1 2; do cat a.ts; cd src; cd b; cd c; cd d; done`
    await expectAll(gate, 'ask', further)
  })

  test('grants the builds of an environment together, and those of a goal list at once', async () => {
    const gate = await after(['uv run pytest', 'uv run ruff check', './gradlew test --info'])
    await expectAll(gate, 'allow', ['uv run mypy src', 'uv run ruff format', './gradlew check'])
    await expectAll(gate, 'ask', ['uv run a.py', 'uv run --with a pytest', 'uv sync', 'mypy'])
  })

  test('grants the subcommand of another program the second time', async () => {
    const twice = ['bd restart', 'npm install', 'ssh host', 'bd delete', 'make docs'].flatMap(
      start => [`${start} a`, `${start} b`],
    )
    const gate = await after(twice)
    await expectAll(gate, 'allow', ['bd restart c'])
    await expectAll(gate, 'ask', [
      'bd close a',
      'make docs install',
      'npm install c',
      'ssh host c',
      'bd delete c',
      'cd test && bd restart c',
    ])
  })

  test('grants all that a tool builds, tests and checks with the second such job', async () => {
    const firsts = [
      'go vet',
      'cargo check',
      'npm test',
      'make lint',
      './mvnw compile',
      'gradle jar',
    ]
    const seconds = [
      'go list',
      'cargo fmt',
      'npm run lint',
      'make test',
      './mvnw test',
      'gradle test',
    ]
    await expectAll(await after(firsts), 'ask', seconds)
    const gate = await after([...firsts, ...seconds])
    expect(await subjectsOf(gate)).toContain('go (to build, test and check)')
    const building = lines`
      go build -o bin/a ./cmd/a && go test -race ./...
      cd test && cargo clippy --all-targets -- -D warnings
      npm run test:unit -- --watch=false
      make -j 4 build test-unit
      ./mvnw -B clean verify -pl core -Dtest='A#b'
      gradle --no-daemon :app:testDebugUnitTest --tests '*A' -x lint`
    await expectAll(gate, 'allow', building)
    const further = lines`
      go install ./...
      go run example.com/a@latest
      go env -w A=b
      go build -o ../a
      go test -exec ./a
      go test -coverprofile=.git/hooks/pre-push
      GOFLAGS=-toolexec=a go test
      cargo publish
      cargo install a
      cargo build --config a
      cargo test --manifest-path ../Cargo.toml
      npm run migrate
      npm run build:deploy
      npm install
      make
      make -j install
      make test install
      make test CC=./a
      make -f other test
      make -C .. test
      cd node_modules/a && make test
      cd test && ./mvnw test
      ./mvnw test install
      ./mvnw test exec:exec
      ./mvnw test -DargLine=-javaagent:a
      ./mvnw test -pl ../a
      gradle test publishToMavenLocal
      gradle testAndDeploy
      gradle test --scan
      gradle test -I a.gradle`
    await expectAll(gate, 'ask', further)
  })

  test('holds with the variables that were granted, and with no others', async () => {
    const gate = await after(['PYTHONPATH=src pytest -q', 'mypy'])
    await expectAll(gate, 'allow', ['PYTHONPATH=src pytest test'])
    const others = lines`
      PYTHONPATH=.. pytest
      PYTHONPATH=src LD_PRELOAD=a pytest
      PYTHONPATH=src mypy
      PYTHONPATH='src pytest' a
      PYTHONPATH=src pytest ../a
      cd test && PYTHONPATH=src pytest`
    await expectAll(gate, 'ask', others)
  })

  test('holds in a loop, for what each round runs', async () => {
    const gate = await after(['pytest', 'make docs', 'make site'], { deny: ['Bash(make slow)'] })
    const passing = lines`
      for t in a b; do pytest -k $t; done
      for f in src/*.ts; do echo "$f"; timeout 9 pytest $f || break; done
      for t in docs site; do make "$t"; done`
    await expectAll(gate, 'allow', passing)
    writeFileSync(join(gate.cwd, 'test/a --config=b'), '')
    const further = lines`
      for t in docs install; do make $t; done
      for t in .env ../a; do pytest $t; done
      for t in --config=a; do pytest $t; done
      for f in test/*; do pytest $f; done
      for t in a; do read t; pytest $t; done
      for t in a; do t=.env; pytest $t; done
      for t in a; do bash -c 'pytest $t'; done`
    await expectAll(gate, 'ask', further)
    await expectAll(gate, 'deny', ['for t in slow; do make $t; done'])
    const globbed = await after(['for f in src/*; do other "$f"; done'])
    expect(await subjectsOf(globbed)).toEqual([])
  })

  test('covers the other spellings of a job that run nothing more', async () => {
    const gate = await after(['python -m pytest -q', 'npx vitest', 'black .', 'tsc'])
    await expectAll(gate, 'allow', ['pytest -x', 'python3 -m pytest', 'vitest run'])
    await expectAll(gate, 'ask', ['python -m black .', 'npx tsc', './pytest', 'python -m pip list'])
  })

  test('holds for a common job in the folders of the project, and for a script in one', async () => {
    const gate = await after([
      'npx vitest',
      'cd src && npm test',
      'python a.py',
      'make',
      'git add a',
    ])
    await expectAll(gate, 'allow', ['cd test && npx vitest run', 'npm test', 'python a.py -v'])
    const elsewhere = lines`
      cd node_modules/a && npm test
      cd .. && npm test
      cd test && python a.py
      cd test && make
      cd test && git add a
      npx vitest ../a
      npx vitest --outputFile .claude/settings.json
      npx vitest --config=a`
    await expectAll(gate, 'ask', elsewhere)
  })
})

describe('a log in the temporary folder', () => {
  async function open({ temp = tempFolder(), home = undefined, ...session } = {}) {
    const workspace = { env: { PATH: process.env.PATH, TMPDIR: temp } }
    const permissions = { allow: ['Bash(node *)'], deny: ['Edit(denied.log)'] }
    return { temp, ...(await preset({ workspace, permissions, home }, session)) }
  }

  test('is written and read without a question, also after a resume', async () => {
    const options = { temp: tempFolder(), home: tempFolder(), cwd: project(), id: 'logging' }
    const log = join(options.temp, 'test.log')
    const first = await open(options)
    await expectAll(first, 'allow', [
      `node -p 1 > ${log} 2>&1; tail ${log}`,
      `node -p 2 | tee ${options.temp}/other.txt`,
    ])
    await first.engine.close()
    const second = await open(options)
    await expectAll(second, 'allow', [`node -p 3 >> ${log}`, `grep 2 ${options.temp}/other.txt`])
    expect((await second.attempt('Read', { file_path: log })).text).toMatch(/1\n.*3/)
    await expectAll(await open({ temp: options.temp }), 'ask', [`cat ${log}`, `node -p 4 > ${log}`])
  })

  test('is the session’s if a background task makes it', async () => {
    const gate = await open()
    const log = join(gate.temp, 'server.log')
    const command = `node -e 'while (!fs.existsSync("start")); ' && node -p 1 > ${log}`
    expect((await gate.attempt('Bash', { command, run_in_background: true })).verdict).toBe('allow')
    writeFileSync(join(gate.cwd, 'start'), '')
    await expect.poll(() => existsSync(log)).toBe(true)
    await expectAll(gate, 'allow', [`tail ${log}`])
  })

  test('asks if the file is another’s, a link, or more than a log', async () => {
    const gate = await open()
    const { temp, cwd } = gate
    writeFileSync(join(temp, 'theirs.log'), 'theirs')
    symlinkSync(join(cwd, '../new.txt'), join(temp, 'link.log'))
    mkdirSync(join(temp, 'folder'))
    const names = [
      'theirs.log',
      'link.log',
      'folder/a.log',
      'package.json',
      'conftest.py',
      '.a.log',
    ]
    await expectAll(gate, 'ask', [
      ...names.map(name => `node -p 1 > ${temp}/${name}`),
      `cat README.md > ${temp}/copy.txt`,
      `node -p 1 > ${cwd}/../a.log`,
    ])
    await expectAll(gate, 'deny', [`node -p 1 > ${temp}/denied.log`])
    expect(readFileSync(join(temp, 'theirs.log'), 'utf8')).toBe('theirs')
  })

  test('is not the session’s if the line never made it, or once it is replaced', async () => {
    const gate = await open()
    const [unmade, replaced] = ['a.log', 'b.log'].map(name => join(gate.temp, name))
    await expectAll(gate, 'allow', [`false && node -p 1 > ${unmade}`, `node -p 1 > ${replaced}`])
    writeFileSync(unmade, 'theirs')
    await expectAll(gate, 'ask', [`cat ${unmade}`])
    renameSync(unmade, replaced)
    await expectAll(gate, 'ask', [`cat ${replaced}`, `node -p 1 > ${replaced}`])
  })
})

describe('in plan mode', () => {
  const planning = (options = {}) => gated({ mode: 'plan', interactive: true, ...options })

  test('the person may allow a command, and is told which part asks', async () => {
    const gate = await planning({ allow: ['Bash(go *)'] })
    gate.answer('always')
    expect(await gate.attempt('Bash', { command: 'ls && go test ./... | tail' })).toMatchObject({
      text: 'ran',
      decided: { rulings: [{ reason: 'Plan mode is on. `go test ./...` may do more than read.' }] },
    })
    expect(await gate.session.call('grant.list')).toEqual([
      { kind: 'shell', subject: 'go test (with any arguments) (while planning)', scope: 'session' },
    ])
    expect([await gate.bash('go test -v'), await gate.bash('go list')]).toEqual(['allow', 'ask'])
  })

  test('no other grant, layer or advice allows one, and its own grant ends with it', async () => {
    const gate = await planning({ mode: 'default' })
    gate.answer('always')
    const inMode = async (mode, line) => {
      await gate.session.call('mode.set', { mode })
      return gate.bash(line)
    }
    for (const [mode, line] of [
      ['default', 'go test'],
      ['plan', 'go test'],
      ['plan', 'go vet'],
      ['default', 'go vet'],
    ])
      expect(await inMode(mode, line), `${line} in ${mode}`).toBe('ask')

    const lenient = await planning({
      plugins: [overrideLayer({ name: 'yes', kind: 'shell', judge: () => 'allow' })],
    })
    lenient.service.advise(
      { name: 'yes', onCall: () => ({ outcome: 'allow' }) },
      new AbortController().signal,
    )
    lenient.answer('always')
    await expectAll(lenient, 'ask', ['go test', 'go test'])
  })

  test('what plainly writes is denied, and so is what a rule denies', async () => {
    const gate = await planning({ deny: ['Bash(make *)'] })
    const writing = [
      'go test > a',
      'mkdir a',
      'sed -i s/a/b/ README.md',
      'rm "$A"',
      'gofmt -w src',
      'git reset --hard',
      'make',
    ]
    await expectAll(gate, 'deny', writing)
    expect(existsSync(join(gate.cwd, 'a'))).toBe(false)
  })

  test('with nobody to ask, the refusal names the part', async () => {
    const { attempt } = await planning({ interactive: false })
    expect(await attempt('Bash', { command: 'ls && go list ./...' })).toMatchObject({
      verdict: 'deny',
      text: expect.stringContaining('`go list ./...` may do more than read.'),
    })
  })
})
