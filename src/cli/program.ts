// The command line. Commands are loaded when they run, so that each pays only for what it uses.
import { Command, CommanderError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { messageOf } from '../util/text.ts';
import { CIS_FLAGS } from './cis-flags.ts';
import type { AgentFlags } from './config.ts';
import { addFlags, expandToggles, readFlags, type Flags } from './flag-table.ts';
import {
  AGENT_FLAG_GROUPS,
  AGENT_FLAGS,
  CHECK_FLAGS,
  DIFF_FLAGS,
  RENDER_FLAGS,
  SIMULATE_FLAGS,
  STATUS_FLAGS,
  WAIT_FLAGS,
} from './flags.ts';
import { keepHeapSmall, letHeapSettle } from './heap.ts';
import { print } from './output.ts';
import { UsageError } from './values.ts';

const LAST_LINES_MS = 2000;

const EXAMPLES = `
Examples:
  hubsync demo                  see it work, with nothing but Node
  hubsync render manifests/     check templates without a cluster
  hubsync wait hub/shop         wait until an edit is live
  hubsync status shop           see why a pool is empty
  hubsync check --bigip-url=bigip.example.com --credentials-directory=/etc/bigip
  hubsync --namespace=hub --bigip-url=bigip.example.com --credentials-directory=/etc/bigip
  hubsync diff --namespace=hub --bigip-url=bigip.example.com --credentials-directory=/etc/bigip`;

/** A reader that has seen enough, such as `head`, closes the pipe. That ends a command that has nothing to clean up. */
function endQuietly(): void {
  process.exit();
}

function addAgentFlags(command: Command): Command {
  for (const [heading, flags] of Object.entries(AGENT_FLAG_GROUPS)) addFlags(command, flags, heading);
  addFlags(command, CIS_FLAGS);
  return command;
}

/** Throws for a flag of CIS that is refused. */
function ignoredFlags(command: Command): string[] {
  return Object.entries(readFlags(command, CIS_FLAGS)).flatMap(([name, given]) => (given ? [name] : []));
}

function readAgentFlags(argv: string[]): AgentFlags {
  return readFlags(addAgentFlags(new Command()).parse(argv, { from: 'user' }), AGENT_FLAGS);
}

function buildProgram(finish: (code: number) => void): Command {
  const program = new Command('hubsync')
    .description('Keeps an F5 BIG-IP in step with Kubernetes. Without a command, runs the agent.')
    .version(packageJson.version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .configureHelp({ optionTerm: ({ flags }) => flags.replace(' [true|false]', '') })
    .addHelpText('after', EXAMPLES);
  const action = (command: Command, handler: (command: Command) => Promise<number>): void =>
    void command.action(async () => finish(await handler(command)));
  const subcommand = (usage: string, description: string, flags: Flags): Command => {
    const command = program.command(usage).description(description);
    addFlags(command, flags, 'Options');
    return command;
  };

  action(
    subcommand('check', 'try an appliance in a scratch tenant, without a cluster', CHECK_FLAGS),
    async (command) => {
      process.stdout.off('error', endQuietly);
      return (await import('./check.ts')).check(readFlags(command, CHECK_FLAGS));
    },
  );
  action(
    subcommand(
      'render <path...>',
      'print the declarations for manifests in files, folders or - (standard input)',
      RENDER_FLAGS,
    ),
    async (command) => (await import('./render.ts')).render(command.args, readFlags(command, RENDER_FLAGS)),
  );
  action(
    addAgentFlags(
      subcommand(
        'diff [path...]',
        'show what the agent would change, or what these manifests would; it writes nothing',
        DIFF_FLAGS,
      ),
    ),
    async (command) => {
      ignoredFlags(command);
      return (await import('./diff.ts')).diff(
        command.args,
        readFlags(command, AGENT_FLAGS),
        readFlags(command, DIFF_FLAGS),
      );
    },
  );
  action(
    subcommand('status [tenant]', "show a running agent's tenants, pools and problems", STATUS_FLAGS),
    async (command) => (await import('./status.ts')).status(command.args[0], readFlags(command, STATUS_FLAGS)),
  );
  action(
    subcommand('wait <namespace/name...>', 'wait until these hub ConfigMaps are live, or say why not', WAIT_FLAGS),
    async (command) => (await import('./wait.ts')).wait(command.args, readFlags(command, WAIT_FLAGS)),
  );
  action(subcommand('simulate', 'serve a simulated BIG-IP', SIMULATE_FLAGS), async (command) =>
    (await import('./simulate.ts')).simulate(readFlags(command, SIMULATE_FLAGS)),
  );
  action(subcommand('demo', 'replace a pod in both modes, against simulators', {}), async () =>
    (await import('./demo.ts')).demo(readAgentFlags),
  );
  program.hook('preSubcommand', (_, command) => {
    if (Object.keys(program.opts()).length > 0) {
      throw new UsageError(`flags go after the command: hubsync ${command.name()} --…`);
    }
  });
  action(addAgentFlags(program).helpCommand(true).allowExcessArguments(), async (command) => {
    // The stray word is not repeated: it may be the rest of a password that lacks its quotes.
    if (command.args.length > 0) {
      throw new UsageError('an argument is neither a command nor a flag (a boolean takes =false); see hubsync --help');
    }
    const [ignored, flags] = [ignoredFlags(command), readFlags(command, AGENT_FLAGS)];
    const { run } = await import('./run.ts');
    keepHeapSmall();
    process.stdout.off('error', endQuietly);
    // Output that nobody reads would otherwise keep a stopped agent from exiting.
    const exitSoon = (): void => void setTimeout(() => process.exit(), LAST_LINES_MS).unref();
    return run(flags, ignored, packageJson.version).finally(letHeapSettle).finally(exitSoon);
  });
  return program;
}

/** Returns the exit code: 2 for anything that keeps a command from doing its job. */
export async function runProgram(argv: string[]): Promise<number> {
  let code = 0;
  process.stdout.on('error', endQuietly);
  const program = buildProgram((finished) => (code = finished));
  try {
    await program.parseAsync(expandToggles(program, argv), { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    // Commander repeats an unknown flag with its value, which may be a password.
    const message =
      error instanceof CommanderError
        ? error.message
            .replace(/^error: /, '')
            .replace(/=.*'/s, "'")
            .replace('\n', ' ')
        : messageOf(error);
    print([`hubsync: ${message}`], process.stderr);
    return 2;
  }
}
