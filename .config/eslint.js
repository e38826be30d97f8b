import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const FOLDERS = ['cli', 'core', 'engine', 'kube', 'bigip', 'ops', 'sim', 'util'];

/** Keeps imports one-way: a folder may import only the listed folders (or single files) of ours. */
function layer(folder, allowed, packages = []) {
  const banned = FOLDERS.filter((other) => other !== folder && !allowed.includes(other));
  const files = allowed.filter((entry) => entry.includes('/')).map((entry) => `(?!${entry})`);
  const patterns = [`^(\\.\\./)+${files.join('')}(${banned.join('|')})/`, ...packages];
  return {
    files: [`src/${folder}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns: patterns.map((regex) => ({ regex })) }] },
  };
}

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  ts.configs.recommended,
  { rules: { 'no-undef': 'off', '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  {
    files: ['src/**'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      // Kubernetes' types are declared as classes, but the objects are plain JSON.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      curly: ['error', 'multi-line'],
      'max-depth': ['error', 4],
      'max-params': ['error', 4],
    },
  },
  { files: ['src/{core,engine}/**'], rules: { complexity: ['error', 15] } },
  layer('util', []),
  layer('sim', []),
  layer('core', ['util'], ['^node:(?!crypto|util)']),
  layer('engine', ['util', 'core'], ['^node:(?!util)']),
  layer('kube', ['util', 'core', 'engine/ports']),
  layer('bigip', ['util', 'core', 'engine/ports'], ['^@kubernetes']),
  layer('ops', ['util', 'core', 'engine/ports']),
);
