/**
 * A bundler plugin that packs split CommonJS chunks into their entry's file, as strings that are compiled on first
 * use. The result needs no other file of the build, so an upgrade can take nothing from under a running process; yet
 * it starts about as fast as its first chunk. Inlining the chunks as code would have Node parse them all at each start.
 */
export function singleFile() {
  return {
    name: 'single-file',
    generateBundle(_, files) {
      const chunks = Object.values(files).filter(({ type }) => type === 'chunk');
      const entry = chunks.find(({ isEntry }) => isEntry);
      const [shebang = ''] = /^#!.*\n/.exec(entry.code) ?? [];
      const sources = chunks.map(({ fileName, code }) => `'./${fileName}': ${literal(code.replace(shebang, ''))},`);
      entry.code = [
        `${shebang}import { createRequire } from 'node:module';`,
        `const loaded = (${start})('./${entry.fileName}', import.meta.filename, createRequire(import.meta.url), {`,
        ...sources,
        '});',
        // A minified export may be called `in` or `do`, which no variable can be.
        ...entry.exports.map((name) => `const _${name} = loaded.${name}; export { _${name} as ${name} };`),
        '',
      ].join('\n');
      for (const chunk of chunks) if (chunk !== entry) delete files[chunk.fileName];
    },
  };
}

/** Runs in the built file, so it may use nothing from this one. */
function start(entry, filename, requireOutside, sources) {
  const modules = new Map();
  const require = Object.assign(
    (name) => (Object.hasOwn(sources, name) ? load(name) : requireOutside(name)),
    requireOutside,
  );
  function load(name) {
    if (!modules.has(name)) {
      const module = { exports: {} };
      modules.set(name, module);
      // Unlike `node:vm`, this leaves `import()` working, and relative to the built file.
      const evaluate = new Function(
        'exports',
        'module',
        'require',
        '__filename',
        `${sources[name]}\n//# sourceURL=${name}`,
      );
      try {
        evaluate(module.exports, module, require, filename);
      } catch (error) {
        modules.delete(name);
        throw error;
      }
    }
    return modules.get(name).exports;
  }
  return load(entry);
}

/** In ASCII, since one wider character would double the memory and the time that the whole file takes. */
function literal(code) {
  return JSON.stringify(code).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
