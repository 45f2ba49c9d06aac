//! cerberust's streaming redaction, with its scanners for personal data and secrets, as a Node-API addon.
//! It has one stream at a time: `end` starts the next.

use cerberust::middleware::stream::StreamOutput;
use cerberust::{Direction, PiiScanner, ScannerStack, SecretScanner};
use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Callback = unsafe extern "C" fn(Handle, Handle) -> Handle;

unsafe extern "C" {
    fn napi_get_cb_info(
        env: Handle,
        info: Handle,
        count: &mut usize,
        arguments: &mut Handle,
        this: Handle,
        data: Handle,
    ) -> i32;
    fn napi_get_value_string_utf8(
        env: Handle,
        value: Handle,
        to: *mut u8,
        room: usize,
        length: &mut usize,
    ) -> i32;
    fn napi_create_string_utf8(env: Handle, text: *const u8, length: usize, result: &mut Handle) -> i32;
    fn napi_create_function(
        env: Handle,
        name: *const c_char,
        length: usize,
        run: Callback,
        data: Handle,
        result: &mut Handle,
    ) -> i32;
    fn napi_set_named_property(env: Handle, object: Handle, name: *const c_char, value: Handle) -> i32;
}

struct Stream {
    stack: ScannerStack,
    output: StreamOutput,
    delta: Vec<u8>,
}

impl Stream {
    fn new() -> Self {
        let secrets = SecretScanner::new().with_direction(Direction::Output);
        let stack = ScannerStack::new(
            vec![Box::new(PiiScanner::sensitive_output()), Box::new(secrets)],
            true,
        );
        Self {
            output: StreamOutput::new(&stack),
            stack,
            delta: vec![0; 1 << 16],
        }
    }
}

thread_local!(static STREAM: RefCell<Stream> = RefCell::new(Stream::new()));

fn string_of(env: Handle, text: &str) -> Handle {
    let mut result = null_mut();
    unsafe { napi_create_string_utf8(env, text.as_ptr(), text.len(), &mut result) };
    result
}

unsafe extern "C" fn push(env: Handle, info: Handle) -> Handle {
    STREAM.with_borrow_mut(|Stream { stack, output, delta }| {
        let (mut argument, mut length) = (null_mut(), 0);
        let text = unsafe {
            napi_get_cb_info(env, info, &mut 1, &mut argument, null_mut(), null_mut());
            napi_get_value_string_utf8(env, argument, delta.as_mut_ptr(), delta.len(), &mut length);
            str::from_utf8_unchecked(&delta[..length])
        };
        string_of(env, &output.push(stack, text).unwrap())
    })
}

unsafe extern "C" fn end(env: Handle, _: Handle) -> Handle {
    let Stream {
        mut stack, output, ..
    } = STREAM.replace(Stream::new());
    string_of(env, &output.finish(&mut stack).unwrap())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn napi_register_module_v1(env: Handle, exports: Handle) -> Handle {
    for (name, run) in [(c"push", push as Callback), (c"end", end)] {
        let mut function = null_mut();
        unsafe {
            napi_create_function(env, null(), 0, run, null_mut(), &mut function);
            napi_set_named_property(env, exports, name.as_ptr(), function);
        }
    }
    exports
}
