// Reads the library's exports and types from a package's declarations, with the TypeScript compiler.
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../../support/world.ts';
import { add, type Surface } from './compare.ts';
import { addRequired, addValue, type Direction } from './schemas.ts';

/** The exported types whose values a program makes. It receives values of the others. */
const INPUT_TYPE = /(Options|Request|Duration)$/;

const COMPILER_OPTIONS: ts.CompilerOptions = {
  strict: true,
  noEmit: true,
  skipLibCheck: true,
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.Preserve,
  lib: ['lib.es2023.d.ts'],
  types: ['node'],
  typeRoots: [join(ROOT, 'node_modules/@types')],
};

/** `userProgram` is a file that imports from 'errand', and must compile against `declarations`. */
export function typesSurface(declarations: string, userProgram: string, options = COMPILER_OPTIONS): Surface {
  const program = ts.createProgram([declarations, userProgram], { ...options, paths: { errand: [declarations] } });
  const surface = new TypeLister(program, declarations).list();
  const errors = ts.getPreEmitDiagnostics(program, program.getSourceFile(userProgram)).map(describeError);
  add(surface, "a user's program", ...(errors.length > 0 ? errors : ['compiles']));
  return surface;
}

function describeError({ file, start, messageText }: ts.Diagnostic) {
  const line = file ? file.getLineAndCharacterOfPosition(start).line + 1 : 0;
  return `does not compile, at line ${line}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
}

/** Lists types by their structure, so that a type that is not exported may be renamed or derived in another way. */
class TypeLister {
  readonly #surface: Surface = {};
  readonly #checker: ts.TypeChecker;
  readonly #file: ts.SourceFile;
  readonly #exportedNames = new Map<ts.Type, string>();
  /** The types that are being listed, from the export inwards. Meeting one of them again would never end. */
  readonly #enclosing: ts.Type[] = [];

  constructor(program: ts.Program, declarations: string) {
    this.#checker = program.getTypeChecker();
    this.#file = program.getSourceFile(declarations);
  }

  list(): Surface {
    const checker = this.#checker;
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(this.#file)).map((alias) => ({
      name: alias.name,
      symbol: alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias,
    }));
    const types = exported.filter(({ symbol }) => symbol.flags & ts.SymbolFlags.Type);
    for (const { name, symbol } of types) this.#exportedNames.set(checker.getDeclaredTypeOfSymbol(symbol), name);
    for (const { name, symbol } of types) {
      this.#addStructure(name, checker.getDeclaredTypeOfSymbol(symbol), INPUT_TYPE.test(name) ? 'input' : 'output');
    }
    for (const { name, symbol } of exported.filter(({ symbol }) => symbol.flags & ts.SymbolFlags.Value)) {
      const type = checker.getTypeOfSymbol(symbol);
      for (const signature of type.getCallSignatures()) this.#addSignature(name, signature, 'output');
      for (const signature of type.getConstructSignatures()) this.#addSignature(`new ${name}`, signature, 'output');
    }
    return this.#surface;
  }

  /** An exported type has lines of its own, so it is only named here. A union of plain values is spelled out. */
  #addType(subject: string, type: ts.Type, direction: Direction) {
    const name = this.#exportedNames.get(type);
    const isPlainUnion = type.isUnion() && !type.types.some(isObject);
    if (name && !isPlainUnion) addValue(this.#surface, subject, name, direction);
    else this.#addStructure(subject, type, direction);
  }

  #addStructure(subject: string, type: ts.Type, direction: Direction) {
    const checker = this.#checker;
    const addName = (name: string) => addValue(this.#surface, subject, name, direction);
    if (type.flags & ts.TypeFlags.Undefined) return;
    if (this.#enclosing.includes(type)) return addName('nested values');
    this.#enclosing.push(type);
    if (type.isUnion()) {
      for (const member of type.types) this.#addType(subject + this.#tagOf(member), member, direction);
    } else if (!isObject(type)) {
      addName(checker.typeToString(type));
    } else if (checker.isArrayLikeType(type)) {
      addName('array');
      this.#addType(`${subject}[]`, type.getNumberIndexType(), direction);
    } else if (type.symbol?.name === 'Promise') {
      addName('a promise');
      this.#addType(subject, checker.getAwaitedType(type), direction);
    } else if (this.#isFromAnotherPackage(type)) {
      addName((type.aliasSymbol ?? type.symbol).name);
    } else {
      addName(type.getCallSignatures().length > 0 ? 'function' : 'object');
      this.#addMembers(subject, type, direction);
    }
    this.#enclosing.pop();
  }

  #addMembers(subject: string, type: ts.Type, direction: Direction) {
    for (const signature of type.getCallSignatures()) this.#addSignature(subject, signature, direction);
    const values = type.getStringIndexType();
    if (values) this.#addType(`${subject}.*`, values, direction);
    for (const field of type.getProperties()) {
      this.#addType(`${subject}.${field.name}`, this.#checker.getTypeOfSymbol(field), direction);
      if (!(field.flags & ts.SymbolFlags.Optional)) addRequired(this.#surface, subject, field.name, direction);
    }
  }

  /**
   * Arguments travel the other way from their function: a program sends those of a method, and receives a
   * callback's.
   */
  #addSignature(subject: string, signature: ts.Signature, direction: Direction) {
    const opposite = direction === 'input' ? 'output' : 'input';
    add(this.#surface, subject);
    for (const [index, parameter] of signature.parameters.entries()) {
      const name = `argument ${index + 1}`;
      this.#addType(`${subject}(${name})`, this.#checker.getTypeOfSymbol(parameter), opposite);
      const isOptional = this.#checker.isOptionalParameter(parameter.valueDeclaration);
      if (!isOptional && opposite === 'input') add(this.#surface, subject, `needs ${name}`);
    }
    this.#addType(`${subject}()`, signature.getReturnType(), direction);
  }

  /** Tells apart the members of a union that is tagged by a `type` field. */
  #tagOf(member: ts.Type) {
    const field = isObject(member) && member.getProperty('type');
    const tag = field && this.#checker.getTypeOfSymbol(field);
    return tag?.isStringLiteral?.() ? `(${tag.value})` : '';
  }

  /** `Omit`, `Record` and the like are declared elsewhere too, but they only reshape errand's own types. */
  #isFromAnotherPackage(type: ts.Type) {
    const isMapped = type.objectFlags & ts.ObjectFlags.Mapped;
    const declaration = type.symbol?.declarations?.[0];
    return !isMapped && declaration !== undefined && declaration.getSourceFile() !== this.#file;
  }
}

function isObject(type: ts.Type) {
  return Boolean(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection));
}
