// Runs an uploaded cli script against the configuration.
import { runTcl } from './tcl.ts';
import { parseCommand } from './tmsh-syntax.ts';

/** Gives the tmsh commands that the script issued, and the errors that they raised. */
export function runScript(config, source) {
  const [commands, errors] = [[], []];
  let queued;
  let folder = '/Common';

  const change = (verb) => (args) => {
    const { kind, path, edits } = parseCommand(args);
    const work = () => config[verb](kind, path, edits);
    if (queued) queued.push(work);
    else work();
  };
  const handlers = {
    'tmsh::create': change('create'),
    'tmsh::modify': change('modify'),
    'tmsh::delete': change('delete'),
    'tmsh::begin_transaction': () => void (queued = []),
    'tmsh::cancel_transaction': () => void (queued = undefined),
    'tmsh::commit_transaction'() {
      const batch = queued;
      queued = undefined;
      config.transact(() => batch.forEach((work) => work()));
    },
    'tmsh::cd': ([path]) => void (folder = path),
    'tmsh::get_name': ([object]) => object,
    'tmsh::get_config': (args) =>
      [...config.all(args.join(' ').slice(1)).keys()]
        .filter((path) => path.slice(0, path.lastIndexOf('/')) === folder)
        .join(' '),
  };

  const body = source.slice(source.indexOf('{') + 1, source.lastIndexOf('}'));
  runTcl(body, (name, args) => {
    // AS3 reports a script's outcome through a data group; that is not part of the change.
    const isReport = args.includes('__appsvcs_update');
    if (!isReport) commands.push([name.replace('tmsh::', ''), ...args].join(' '));
    try {
      if (!handlers[name]) throw new Error(`the stub device lacks the command ${name}`);
      return handlers[name](args);
    } catch (error) {
      if (!isReport) errors.push(error.message);
      throw error;
    }
  }).call('script::run');
  return { commands, errors };
}
