//! Awaits the pages that count.c wrote, all at once, from tokio's tasks.
//!
//! usage: await-pages FILE
use std::collections::HashMap;
use std::ffi::{c_int, CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, error::Error, io, process::ExitCode, ptr, slice};

use tokio::io::{unix::AsyncFd, Interest};
use tokio::{sync::Notify, task::JoinSet};

#[allow(dead_code, non_camel_case_types)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/pageio.rs"));
}
use sys::*;

/// Call it before any `await`: the message belongs to the thread, and a task may move to another.
fn check(code: c_int) -> io::Result<()> {
    if code == 0 {
        return Ok(());
    }
    let message = unsafe { CStr::from_ptr(pageio_last_error()) };
    Err(io::Error::other(message.to_string_lossy()))
}

/// A handle and the function that frees it. No handle is tied to a thread.
struct Handle<T>(*mut T, unsafe extern "C" fn(*mut T));
unsafe impl<T> Send for Handle<T> {}
unsafe impl Sync for Handle<pageio_file> {}
unsafe impl Sync for Handle<pageio_queue> {}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        unsafe { self.1(self.0) }
    }
}

/// A page under its shared latch.
struct Page(pageio_page);
unsafe impl Send for Page {}

impl Page {
    fn bytes(&self) -> &[u8] {
        unsafe { slice::from_raw_parts(self.0.bytes.cast(), self.0.size as usize) }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        unsafe { pageio_page_release(&mut self.0) }
    }
}

struct Queue {
    handle: Handle<pageio_queue>,
    next_tag: AtomicU64,
    due: Mutex<HashMap<u64, Arc<Notify>>>,
}

/// Forgets a tag when its future ends, or is dropped.
struct Tag<'a>(&'a Queue, u64);

impl Drop for Tag<'_> {
    fn drop(&mut self) {
        self.0.due.lock().unwrap().remove(&self.1);
    }
}

impl Queue {
    /// Wakes the tasks whose tags have come. It must run for as long as any task reads.
    async fn serve(&self) -> io::Result<u64> {
        let descriptor = unsafe { pageio_queue_descriptor(self.handle.0) };
        // It stays open for as long as the queue, which this borrows.
        let descriptor =
            unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
        let mut tags = [0; 64];
        loop {
            let mut readable = descriptor.readable().await?;
            let count = unsafe { pageio_queue_ready(self.handle.0, tags.as_mut_ptr(), tags.len()) };
            if count < tags.len() {
                readable.clear_ready();
            }
            let due = self.due.lock().unwrap();
            for task in tags[..count].iter().filter_map(|tag| due.get(tag)) {
                task.notify_one();
            }
        }
    }

    /// Dropping the future frees the operation, which cancels it.
    async fn read(&self, file: &Handle<pageio_file>, block: u64) -> io::Result<Page> {
        let tag = Tag(self, self.next_tag.fetch_add(1, Ordering::Relaxed));
        let due = Arc::new(Notify::new());
        self.due.lock().unwrap().insert(tag.1, due.clone());
        let mut operation = Handle(ptr::null_mut(), pageio_operation_free);
        check(unsafe {
            let latch = PAGEIO_LATCH_SHARED;
            pageio_start_pin(self.handle.0, file.0, block, latch, tag.1, &mut operation.0)
        })?;
        let mut page = Page(pageio_page::default());
        loop {
            let code = unsafe { pageio_operation_collect(operation.0, &mut page.0) };
            if code != PAGEIO_PENDING as c_int {
                return check(code).map(|()| page);
            }
            due.notified().await;
        }
    }
}

async fn sum_of_pages(path: CString) -> Result<u64, Box<dyn Error>> {
    let mut pool = Handle(ptr::null_mut(), pageio_pool_free);
    let mut file = Handle(ptr::null_mut(), pageio_file_free);
    let mut handle = Handle(ptr::null_mut(), pageio_queue_free);
    let options = pageio_file_options {
        struct_size: size_of::<pageio_file_options>() as u64,
        checksum: PAGEIO_CHECKSUM_CRC32C,
        ..Default::default()
    };
    check(unsafe { pageio_pool_open(ptr::null(), &mut pool.0) })?;
    check(unsafe { pageio_file_open(pool.0, path.as_ptr(), &options, &mut file.0) })?;
    check(unsafe { pageio_queue_open(&mut handle.0) })?;
    let file = Arc::new(file);
    let queue = Arc::new(Queue {
        handle,
        next_tag: AtomicU64::new(0),
        due: Mutex::default(),
    });

    let mut tasks = JoinSet::new();
    for block in 0..unsafe { pageio_file_block_count(file.0) } {
        let (queue, file) = (queue.clone(), file.clone());
        tasks.spawn(async move { io::Result::Ok(queue.read(&file, block).await?.bytes()[100]) });
    }
    let sum = async {
        let values = tasks.join_all().await.into_iter();
        values.map(|value| value.map(u64::from)).sum()
    };
    Ok(tokio::select! { sum = sum => sum, failure = queue.serve() => failure }?)
}

#[tokio::main]
async fn main() -> ExitCode {
    let path = env::args_os().nth(1).unwrap_or("count.dat".into());
    let path = CString::new(path.into_encoded_bytes()).expect("an argument has no NUL");
    match sum_of_pages(path).await {
        Ok(sum) => {
            println!("sum {sum}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
